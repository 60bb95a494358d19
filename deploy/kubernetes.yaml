# Two schedulers and two workers, on a RabbitMQ and a PostgreSQL that you already have. Put your own image's name below, then:
#
#   kubectl create secret generic jobfabric --from-literal=broker-url=... --from-literal=database-url=... \
#       --from-literal=first-token="$(openssl rand -hex 24)" --from-literal=key="$(openssl rand -hex 32)"
#   kubectl apply --filename deploy/kubernetes.yaml
apiVersion: apps/v1
kind: Deployment
metadata: { name: jobfabric-scheduler }
spec:
  replicas: 2
  strategy: { type: Recreate } # a release that changes the schema must not run beside the one before it
  selector: { matchLabels: { app: jobfabric-scheduler } }
  template:
    metadata: { labels: { app: jobfabric-scheduler } }
    spec:
      enableServiceLinks: false # they would set variables that begin JOBFABRIC_
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true }
      shareProcessNamespace: true # gives the pod an init; as process 1, it would ignore a SIGTERM while it loads
      terminationGracePeriodSeconds: 60
      containers:
        - name: scheduler
          image: jobfabric:0.2.0
          args: [serve]
          env:
            - { name: JOBFABRIC_LOG_FORMAT, value: json }
            - { name: JOBFABRIC_BROKER_URL, valueFrom: { secretKeyRef: { name: jobfabric, key: broker-url } } }
            - { name: JOBFABRIC_DATABASE_URL, valueFrom: { secretKeyRef: { name: jobfabric, key: database-url } } }
            - { name: JOBFABRIC_KEY, valueFrom: { secretKeyRef: { name: jobfabric, key: key, optional: true } } }
            - { name: JOBFABRIC_FIRST_TOKEN, valueFrom: { secretKeyRef: { name: jobfabric, key: first-token } } }
          ports: [{ name: http, containerPort: 8470 }]
          # The port opens only after the schema is migrated.
          startupProbe: { httpGet: { path: /healthz, port: http }, periodSeconds: 2, failureThreshold: 300 }
          livenessProbe: { httpGet: { path: /healthz, port: http }, timeoutSeconds: 5 }
          # Not /readyz: with the broker down it fails on every pod, and the Service would drop an API that still works.
          readinessProbe: { httpGet: { path: /healthz, port: http }, timeoutSeconds: 5 }
          resources: { requests: { cpu: 250m, memory: 256Mi } }
---
apiVersion: v1
kind: Service
metadata: { name: jobfabric }
spec:
  selector: { app: jobfabric-scheduler }
  ports: [{ name: http, port: 8470, targetPort: http }]
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: jobfabric-worker }
spec:
  replicas: 2
  selector: { matchLabels: { app: jobfabric-worker } }
  template:
    metadata: { labels: { app: jobfabric-worker } }
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true }
      shareProcessNamespace: true # gives the pod an init, which reaps orphaned processes
      terminationGracePeriodSeconds: 360 # --drain, then the jobs' stop_grace, then the last report
      containers:
        - name: worker
          image: jobfabric:0.2.0
          # By default it would count the node's cores, not the pod's share.
          args: [worker, jobfabric.examples.library, --processes, "8", --drain, 5m, --probes]
          env:
            - { name: JOBFABRIC_LOG_FORMAT, value: json }
            - { name: JOBFABRIC_BROKER_URL, valueFrom: { secretKeyRef: { name: jobfabric, key: broker-url } } }
          ports: [{ name: probes, containerPort: 8470 }]
          startupProbe: { httpGet: { path: /healthz, port: probes }, periodSeconds: 2, failureThreshold: 60 }
          # A restart stops running jobs, so it takes a minute of silence, and a lost broker is no reason for one.
          livenessProbe: { httpGet: { path: /healthz, port: probes }, timeoutSeconds: 5, failureThreshold: 6 }
          # A rollout drains an old worker only once a new one is registered.
          readinessProbe: { httpGet: { path: /readyz, port: probes }, timeoutSeconds: 5 }
          resources: { requests: { cpu: 500m, memory: 512Mi } }
