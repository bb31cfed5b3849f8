# vLLM on one GPU with thinkwire in front, at http://127.0.0.1:8080/v1:
#   docker compose -f docs/deploy/compose.yaml up
name: thinkwire

services:
  thinkwire:
    build:
      context: ../..
      dockerfile: docs/deploy/Dockerfile
    configs:
      - source: proxy
        target: /etc/thinkwire/proxy.yaml
    ports:
      - 127.0.0.1:8080:8080 # Neither program checks keys here, so only this host may connect.
      - 127.0.0.1:9090:9090
    depends_on: # Compose stops in the reverse order, so vLLM outlives the drain.
      vllm:
        condition: service_healthy
    stop_grace_period: 330s # above drain_timeout
    restart: unless-stopped
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  vllm:
    image: vllm/vllm-openai:v0.35.0
    command: ["${MODEL:-Qwen/Qwen3-0.6B}"]
    environment:
      - HF_TOKEN
    volumes:
      - models:/root/.cache/huggingface
    shm_size: 2gb
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health')"]
      interval: 10s
      timeout: 5s
      start_period: 30m # The first start downloads the model.
    restart: unless-stopped
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]

configs:
  proxy:
    content: |
      listen: 0.0.0.0:8080
      admin_listen: 0.0.0.0:9090
      upstream:
        url: http://vllm:8000
      usage_log: "-"
      drain_timeout: 300s

volumes:
  models:
