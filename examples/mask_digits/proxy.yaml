stages:
  reasoning_split: true
  token_count: true
  usage_injection: true
  mask_digits: {mask: "*"}
  include_reasoning: true
