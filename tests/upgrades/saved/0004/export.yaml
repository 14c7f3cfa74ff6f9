spec_version: 1
name: bot
model: /models/tiny
engine:
  max_model_len: 4096
router:
  max_retries: 1
result_cache:
  enabled: true
  ttl: 365d
  sensitive_kinds:
  - email
network:
  security_group: office
