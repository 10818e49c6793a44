name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      # The texts of compile errors in tests/ui are this compiler's. It is also the `rust-version`.
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v4
        with:
          # .ci/release pushes the commit to a folder, which git refuses from a shallow clone.
          fetch-depth: 0
      # For Kafka, which .ci/kafka starts.
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: 17
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - run: .ci/run
      - run: .ci/release packages repository features released
