name: Lifecycle
description: Passes state from pre to main to post.
inputs:
  text: {description: What to print, default: nothing}
  fail: {description: Whether main fails}
runs: {using: node20, pre: index.js, main: index.js, post: index.js}
