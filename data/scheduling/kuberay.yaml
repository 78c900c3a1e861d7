# One round on a cluster that KubeRay starts for it. For a nightly one, have a CronJob run
# `kubectl create -f` on it. A RayJob runs once, so each gets a name of its own.
# The image is your own: Ray, git, uv and your toolchain, and for the head zoowatch too. The volume
# holds zoowatch.toml, and keeps the store and the cache. It must be a disk, as the store needs locks.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  generateName: zoowatch-round-
spec:
  entrypoint: zoowatch watch --once --config /srv/zoowatch/zoowatch.toml
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"  # as in the image; KubeRay refuses token auth without it
    enableInTreeAutoscaling: true
    authOptions:
      mode: token
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"
      template:
        spec:
          containers:
            - name: head
              image: acme-zoowatch
              env:
                - { name: ZOOWATCH_CACHE, value: /srv/zoowatch/cache }
                - { name: RAY_USAGE_STATS_ENABLED, value: "0" }
              volumeMounts:
                - { name: state, mountPath: /srv/zoowatch }
          volumes:
            - name: state
              persistentVolumeClaim: { claimName: zoowatch }
    workerGroupSpecs:
      - groupName: compilers
        replicas: 0
        minReplicas: 0
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: acme-zoowatch
                resources:
                  limits: { cpu: "8", memory: 32Gi }
