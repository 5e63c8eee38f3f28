# A Ray cluster for Longhold on AWS: `ray up cluster.yaml`, from the root of this repository.
# It is checked against Ray's schema, and has not been launched on a cloud. docs/operations.md has the steps.
# Replace each CHANGE-ME first.

cluster_name: longhold
auth_mode: token
max_workers: 4
idle_timeout_minutes: 30

provider:
  type: aws
  region: us-west-2
  use_internal_ips: true  # Run `ray up` from inside the VPC, or through a VPN.
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {}
    node_config: &machine
      InstanceType: r7i.xlarge
      ImageId: ami-CHANGE-ME  # Ubuntu 24.04
      NetworkInterfaces:
        - DeviceIndex: 0
          AssociatePublicIpAddress: false
          SubnetId: subnet-CHANGE-ME  # private, with a NAT gateway for the installation
          # It lets in its own members, and SSH from your network. Ray's own group opens SSH to the world.
          Groups: [sg-CHANGE-ME]
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 100, VolumeType: gp3, Encrypted: true}
  worker:
    min_workers: 2
    max_workers: 4
    resources: {}
    node_config: *machine

file_mounts:
  ~/longhold: .
rsync_exclude: ["**/.git", "**/.venv", "**/.tools"]
rsync_filter: [.gitignore]

setup_commands:
  - sudo apt-get update && sudo DEBIAN_FRONTEND=noninteractive apt-get install -y g++ nfs-common pipx
  - pipx run uv venv --seed --allow-existing --python 3.14 ~/venv  # Ubuntu's own Python is older
  - ~/venv/bin/pip install ~/longhold "ray[data,default]" boto3
  # First in the file: Ubuntu's .bashrc ends early in a shell that is not interactive.
  - grep -q venv/bin ~/.bashrc || sed -i '1i export PATH="$HOME/venv/bin:$PATH"' ~/.bashrc
  - ~/venv/bin/longhold fetch-model
head_setup_commands: []
worker_setup_commands: []

# A node starts Ray only with the shared storage mounted, so that no store lands on its own disk.
# Stores go in /mnt/longhold. The mount must keep its locks: never `nolock` or `local_lock`.
head_start_ray_commands:
  - &mount >-
    sudo mkdir -p /mnt/longhold &&
    (mountpoint -q /mnt/longhold || sudo mount -t nfs4 -o nfsvers=4.1,hard,noresvport,lookupcache=positive
    fs-CHANGE-ME.efs.us-west-2.amazonaws.com:/ /mnt/longhold) &&
    sudo chown "$USER" /mnt/longhold
  - ray stop
  # By default Ray takes up to a minute to give up on a silent node, and the store waits for as long.
  - >-
    ulimit -n 65536;
    RAY_health_check_period_ms=1000 RAY_health_check_timeout_ms=3000 RAY_health_check_failure_threshold=4
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --metrics-export-port=8080 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - *mount
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379 --metrics-export-port=8080 --disable-usage-stats
