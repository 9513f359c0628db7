name: Greet
description: Runs a script of its own.
inputs: {who: {description: A name, default: nobody}}
outputs: {greeting: {description: The text, value: "${{ steps.greet.outputs.greeting }}"}}
runs:
  using: composite
  steps:
    - {id: greet, shell: bash, run: '"$GITHUB_ACTION_PATH/greet" "${{ inputs.who }}"'}
