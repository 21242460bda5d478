# A standing cluster for `vsray submit`. It needs KubeRay 1.6 or later. See docs/cluster.md.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: vsray
spec:
  rayVersion: "2.61.0"
  authOptions:
    mode: token  # KubeRay makes a Secret with a random token, named after the cluster
  enableInTreeAutoscaling: true
  autoscalerOptions:
    idleTimeoutSeconds: 300  # an idle worker may still hold blocks of readings
  headGroupSpec:
    serviceType: ClusterIP  # reach it with `kubectl port-forward`
    rayStartParams:
      num-cpus: "0"  # the head runs the driver and no tasks
    template:
      spec:
        containers:
          - name: ray-head
            image: &image vsray:0.3.0  # replace with its name in your registry
            envFrom: &store
              - secretRef:
                  name: vsray-s3  # AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_DEFAULT_REGION
            resources:
              requests: {cpu: "2", memory: 12Gi}
              limits: {cpu: "2", memory: 12Gi}
  workerGroupSpecs:
    - groupName: cpu
      replicas: 1
      minReplicas: 0
      maxReplicas: 16
      rayStartParams: {}
      template:
        spec:
          containers:
            - name: ray-worker
              image: *image
              envFrom: *store
              resources:
                requests: {cpu: "4", memory: 16Gi}
                limits: {cpu: "4", memory: 16Gi}
    - groupName: gpu  # stays empty unless a job asks for `gpus`
      replicas: 0
      minReplicas: 0
      maxReplicas: 1
      rayStartParams:
        num-cpus: "0"  # or plain tasks would start it once the other group is full
      template:
        spec:
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers:
            - name: ray-worker
              image: vsray:0.3.0-gpu
              envFrom: *store
              resources:
                requests: {cpu: "4", memory: 24Gi, nvidia.com/gpu: "1"}
                limits: {cpu: "4", memory: 24Gi, nvidia.com/gpu: "1"}
