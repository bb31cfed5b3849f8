version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - intrange
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: var-naming
        - name: error-return
        - name: indent-error-flow
        - name: redefines-builtin-id
  exclusions:
    rules:
      # The test harness reads and closes replies through its own helpers.
      - path: _test\.go|proxytest/
        linters: [bodyclose]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
