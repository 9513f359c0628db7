name: Cache key
description: Prints a hash of the installed packages.
runs:
  using: composite
  steps:
    - {shell: bash, run: "echo ${{ hashFiles('**/node_modules/.package-lock.json') }} | grep ."}
