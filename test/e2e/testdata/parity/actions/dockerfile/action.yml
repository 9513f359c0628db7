name: Dockerfile
description: Builds its image.
inputs: {directory: {description: Where to write}}
runs: {using: docker, image: Dockerfile, args: ["${{ inputs.directory }}"]}
