name: passdelta
description: Builds a pull request and its base, says why the program's size changed, and fails if it grew too much.

inputs:
  build:
    description: The shell command that builds the program, such as `cargo build --release`.
    required: true
  gates:
    description: Flags for `passdelta diff` that say when to fail.
    default: --fail-on-byte-growth 2%
  working-directory:
    description: The folder of the repository in which the command runs.
    default: .
  base:
    description: The commit to compare with. By default it is the first parent of the merge commit that is checked out.
    default: ""
  passdelta:
    description: The passdelta binary, or the path of a release's tarball.
    default: passdelta
  report:
    description: The Markdown file to write. The job's summary gets the same text.
    default: passdelta.md

runs:
  using: composite
  steps:
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/gate"'
      env:
        BUILD: ${{ inputs.build }}
        GATES: ${{ inputs.gates }}
        FOLDER: ${{ inputs.working-directory }}
        BASE: ${{ inputs.base }}
        PASSDELTA: ${{ inputs.passdelta }}
        REPORT: ${{ inputs.report }}
