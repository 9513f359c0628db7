name: Greet
description: An action in the repository.
inputs: {who: {description: A name}}
runs:
  using: composite
  steps:
    - {shell: bash, run: 'echo "hello, ${{ inputs.who }} in $GITHUB_ACTION_PATH"'}
