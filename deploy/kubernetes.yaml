# An endless job in three pods, built with the features `s3` and `ui`. Set the image and the bucket, and make the secret,
# with the AWS_* variables in it unless the pods have a role:
#
#     kubectl create secret generic stream-job --from-literal=STREAM_DSL_SECRET="$(openssl rand -hex 32)"
apiVersion: v1
kind: Service
metadata: { name: stream-job }
spec:
  clusterIP: None
  # No pod is ready until all have found each other.
  publishNotReadyAddresses: true
  selector: { app: stream-job }
  ports:
    - { name: cluster, port: 7000 }
    - { name: ui, port: 8081 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: stream-job }
spec:
  serviceName: stream-job
  # One for each of `--hosts`.
  replicas: 3
  podManagementPolicy: Parallel
  # Two different binaries do not join, so pods cannot be replaced one by one.
  updateStrategy: { type: OnDelete }
  selector: { matchLabels: { app: stream-job } }
  template:
    metadata: { labels: { app: stream-job } }
    spec:
      # The time for the last checkpoint.
      terminationGracePeriodSeconds: 300
      securityContext: { runAsNonRoot: true, runAsUser: 10000, seccompProfile: { type: RuntimeDefault } }
      containers:
        - name: job
          image: your-job:1
          args:
            - --hosts=stream-job-0.stream-job:7000,stream-job-1.stream-job:7000,stream-job-2.stream-job:7000
            - --process=$(PROCESS)
            - --cluster-listen=0.0.0.0:7000
            # Longer than the five minutes for which Kubernetes may hold back a container that has failed.
            - --connect-timeout=10min
            - --parallelism=12
            - --checkpoint-dir=s3://your-bucket/stream-job
            - --ui=0.0.0.0:8081
          env:
            # Kubernetes sets this label from version 1.28 on.
            - name: PROCESS
              valueFrom: { fieldRef: { fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']" } }
          envFrom: [{ secretRef: { name: stream-job } }]
          ports:
            - { name: cluster, containerPort: 7000 }
            - { name: ui, containerPort: 8081 }
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
          # /health fails on every pod until all have met and restored. They have half an hour for that.
          startupProbe: { httpGet: { path: /health, port: ui }, periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 360 }
          readinessProbe: { httpGet: { path: /health, port: ui }, periodSeconds: 5, timeoutSeconds: 5 }
          # It fails again while the job restarts or its checkpoints fail. To kill a pod then would only begin the wait
          # or the restore anew, so they have the same half hour.
          livenessProbe: { httpGet: { path: /health, port: ui }, periodSeconds: 30, timeoutSeconds: 5, failureThreshold: 60 }
