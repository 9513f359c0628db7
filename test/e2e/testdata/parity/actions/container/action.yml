name: Container
description: Has arguments, variables and a post step.
inputs: {text: {description: What to print}}
runs:
  using: docker
  image: docker://test/busybox
  env: {FROM_MANIFEST: "yes"}
  entrypoint: sh
  post-entrypoint: sh
  args:
    - -c
    - printf '[%s]\n' "$@" "$INPUT_TEXT" $FROM_MANIFEST "$STATE_seen"; echo seen=yes >>$GITHUB_STATE
    - sh
    - ${{ inputs.text }}
    - ""
    - --title=${{ inputs.text }}
