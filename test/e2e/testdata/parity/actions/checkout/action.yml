name: Check out
description: Creates a repository in /tmp/origin, and fetches it as actions/checkout does.
runs:
  using: composite
  steps:
    - shell: bash
      run: |
        git init -q -b main /tmp/origin; cd /tmp/origin
        mkdir -p .github/actions src; cp -r "$GITHUB_ACTION_PATH/local" .github/actions/greet
        printf 'build/\nnode_modules/\n' >.gitignore; echo '{}' >src/package-lock.json; install -m 755 /dev/null gradlew; ln -s src lib
        git add .; git commit -qm first; git tag v1
    - shell: bash
      run: |
        export HOME=$(mktemp -d); git config --global --add safe.directory "$GITHUB_WORKSPACE"
        git init -q -b main; git remote add origin "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
        git fetch -q --tags /tmp/origin main; git checkout -q --force -B main FETCH_HEAD
