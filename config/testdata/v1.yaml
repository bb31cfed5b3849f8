# Every key of the first release. Later releases must read this file as it is.
listen: ":9000"
admin_listen: 127.0.0.1:9001
tls: {cert_file: "", key_file: ""}

upstream:
  url: https://backend:8443/team/v1
  dialect: sglang
  api_key: ${THINKWIRE_TEST_KEY}
  ca_file: ""
  always_stream: true
  connect_timeout: 2s
  read_timeout: 30m
  stall_timeout: 1m

stages:
  reasoning_split: {format: qwen3, start: inside, field: both, whitespace: keep}
  history:
  structured_output: {reasoning_boundary: structural_tag}
  answer_stop: true
  thinking_budget: {max_tokens: 4096, answer_reserve: 256, message: Time is up.}
  token_count: {source: usage, tokenizer: ""}
  usage_injection: {always: true}
  reasoning_preview: {max_bytes: 80}
  include_reasoning: {default: false, enforce: true}

models:
  - match: "own-*"
    stages:
      reasoning_split: {format: auto, markers: {open: <a>, close: </a>}}
      history: false

heartbeat: {interval: 20s, style: chunk}
usage_log: "-"
usage_log_headers: [X-Customer]
drain_timeout: 90s
limits: {request_body: 1MB, reply_body: 1GiB, event: 512KiB, nesting: 64, requests: 100}
