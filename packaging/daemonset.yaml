# One daemon on each GPU node. It takes no GPU itself, since each client names its own.
# A client pod mounts the node's /run/kiln, has 10001 in its supplementalGroups, and sets
# KILN_SOCKET=/run/kiln/kiln.sock and KILN_DAEMON_USER=10001.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: kilnd
  labels: &labels
    app.kubernetes.io/name: kilnd
spec:
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      nodeSelector:
        nvidia.com/gpu.present: "true"
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      automountServiceAccountToken: false
      # A service named "kiln" would otherwise add KILN_* variables of its own.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 490 # Longer than --compile-timeout.
      securityContext:
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # The kubelet makes a host folder root's, and fsGroup does not apply to one.
        - name: own-folders
          image: &image kiln:0.2.0 # Push the image, and name it here.
          command: [chown, "10001:10001", /run/kiln, /var/cache/kiln]
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [CHOWN]}
          volumeMounts:
            - {name: socket, mountPath: /run/kiln}
            - {name: cache, mountPath: /var/cache/kiln}
      containers:
        - name: kilnd
          image: *image
          args: [--allow-group=10001, --log-format=json]
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources: # kilnd sizes --jobs to the limits.
            requests: {cpu: 100m, memory: 1Gi}
            limits: {cpu: "4", memory: 8Gi}
          startupProbe:
            exec: &ping
              command: [kiln, ping]
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 30
          livenessProbe:
            exec: *ping
            timeoutSeconds: 5
          volumeMounts:
            - {name: socket, mountPath: /run/kiln}
            - {name: cache, mountPath: /var/cache/kiln}
            - {name: sources, mountPath: /dev/shm}
      volumes:
        - name: socket
          hostPath: {path: /run/kiln, type: DirectoryOrCreate}
        - name: cache
          hostPath: {path: /var/cache/kiln, type: DirectoryOrCreate}
        - name: sources
          emptyDir: {medium: Memory, sizeLimit: 512Mi}
