# Virtual machines on AWS, for `ray up cluster/aws.yaml`. See docs/cluster.md.
# The nodes get no public address, so run `ray up` from a network that reaches the subnet. The subnet
# must reach EC2, ECR and S3, through a NAT gateway or through endpoints.
# The role vsray-worker needs aws-node-policy.json, and vsray-head needs aws-head-policy.json too.
# Replace every value that says `replace`.
cluster_name: vsray
max_workers: 17
idle_timeout_minutes: 5

provider:
  type: aws
  region: eu-south-2
  use_internal_ips: true
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  image: replace.dkr.ecr.eu-south-2.amazonaws.com/vsray:0.3.0
  container_name: vsray
  run_options:
    - --ulimit nofile=65536:65536
    - --env AWS_DEFAULT_REGION=eu-south-2
    - --env RAY_AUTH_MODE=token
    - --env RAY_AUTH_TOKEN_PATH=/tmp/vsray-token/auth_token

# Make the token first: ray get-auth-token --generate
file_mounts:
  /tmp/vsray-token/auth_token: ~/.ray/auth_token

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}
    node_config:
      <<: &node
        InstanceType: m6i.xlarge
        ImageId: ami-replace  # one with Docker and the AWS CLI, and for a GPU with NVIDIA's driver
        NetworkInterfaces:
          - DeviceIndex: 0
            AssociatePublicIpAddress: false
            SubnetId: subnet-replace
            # Without a group of yours, Ray would make one that opens SSH to every address.
            Groups: [sg-replace]
        IamInstanceProfile: {Name: vsray-worker}
        BlockDeviceMappings:
          - DeviceName: /dev/sda1
            Ebs: {VolumeSize: 200, VolumeType: gp3, Encrypted: true}
      IamInstanceProfile: {Name: vsray-head}
  cpu:
    min_workers: 0
    max_workers: 16
    resources: {}
    node_config: *node
  gpu:
    min_workers: 0
    max_workers: 1
    resources: {CPU: 0}  # or plain tasks would start it once the other group is full
    docker:
      worker_image: replace.dkr.ecr.eu-south-2.amazonaws.com/vsray:0.3.0-gpu
    node_config:
      <<: *node
      InstanceType: g5.xlarge

initialization_commands:
  - >-
    aws ecr get-login-password --region eu-south-2
    | docker login --username AWS --password-stdin replace.dkr.ecr.eu-south-2.amazonaws.com
setup_commands: []
head_setup_commands: []
worker_setup_commands: []

# The dashboard listens on the head's loopback: `ray dashboard cluster/aws.yaml` tunnels to it.
head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; ray start --head --port=6379 --object-manager-port=8076
    --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076
