# vLLM and thinkwire in one pod, for Kubernetes 1.30 or later.
#
# vLLM is the native sidecar, not thinkwire. Kubernetes stops a sidecar only after
# the main container has exited, so vLLM generates until the last stream has drained.
apiVersion: v1
kind: ConfigMap
metadata:
  name: thinkwire
data:
  proxy.yaml: |
    listen: :8080
    admin_listen: :9090
    upstream:
      url: http://127.0.0.1:8000
    usage_log: "-"
    drain_timeout: 300s
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: thinkwire
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: thinkwire
  progressDeadlineSeconds: 2100 # above vLLM's startup probe
  template:
    metadata:
      labels:
        app.kubernetes.io/name: thinkwire
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
    spec:
      terminationGracePeriodSeconds: 330 # above the preStop sleep plus drain_timeout
      automountServiceAccountToken: false
      enableServiceLinks: false # A Service named vllm would set VLLM_PORT, which vLLM reads.
      initContainers:
        - name: vllm
          restartPolicy: Always
          image: vllm/vllm-openai:v0.35.0
          # On loopback, no client can go around the proxy. The probes must then run inside the container.
          args: [Qwen/Qwen3-0.6B, --host=127.0.0.1, --port=8000]
          startupProbe:
            exec:
              command: [python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health')"]
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 180 # 30 minutes to download and load the model
          livenessProbe:
            exec:
              command: [python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health')"]
            periodSeconds: 20
            timeoutSeconds: 10
          resources:
            limits:
              nvidia.com/gpu: "1"
          volumeMounts:
            - name: shm
              mountPath: /dev/shm
      containers:
        - name: thinkwire
          image: registry.example.com/thinkwire:1.0.0 # Build it from the Dockerfile and push it to your registry.
          args: [--config, /etc/thinkwire/proxy.yaml]
          ports:
            - name: http
              containerPort: 8080
            - name: admin
              containerPort: 9090
          livenessProbe:
            httpGet:
              path: /healthz
              port: admin
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: admin
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            preStop: # New requests arrive until every node has dropped the endpoint.
              sleep:
                seconds: 5
          resources:
            requests:
              cpu: 500m
              memory: 1Gi
            limits: # The proxy sizes itself by this. Without it, it would go by the whole node's memory.
              memory: 1Gi
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - name: config # The whole folder: a subPath mount is never updated, so nothing would reload.
              mountPath: /etc/thinkwire
              readOnly: true
      volumes:
        - name: config
          configMap:
            name: thinkwire
        - name: shm
          emptyDir:
            medium: Memory
            sizeLimit: 2Gi
---
apiVersion: v1
kind: Service
metadata:
  name: thinkwire
spec:
  selector:
    app.kubernetes.io/name: thinkwire
  ports:
    - name: http
      port: 8080
      targetPort: http
