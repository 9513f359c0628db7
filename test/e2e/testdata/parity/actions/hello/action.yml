name: Hello
description: Has no pre step.
runs: {using: node20, main: main.js}
