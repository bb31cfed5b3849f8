# Every key is described in docs/configuration.md. Check this file with:
#   thinkwire check --config proxy.yaml

listen: 127.0.0.1:8080

upstream:
  url: http://127.0.0.1:8000 # the vLLM or other OpenAI-compatible server

# Only the stages named here run, always in the same order.
stages:
  reasoning_split:
    format: auto # or a name from `thinkwire formats`
    field: auto # reasoning, reasoning_content or both
  tool_calls: true
  history: true
  token_count: true
  usage_injection: true
  include_reasoning:
    default: true # false hides reasoning unless a request asks for it

# A name and stages for each team; see docs/teams.md:
# keys:
#   - {name: research, key: "${RESEARCH_KEY}"}

# One JSON line of token counts for each request:
# usage_log: usage.jsonl

# What does not fit waits for a second, and then gets 503:
# limits: {requests: 50000, memory: auto} # auto follows the container's or the machine's limit
