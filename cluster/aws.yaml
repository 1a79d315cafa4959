# AWS, with CPU nodes for ingest and GPU nodes for Triton, each added and given back as the load changes.
# It passes Ray's schema, but has never been run. Set the region and both images, then follow docs/reference/deploying.md.
cluster_name: skysweep
max_workers: 12
idle_timeout_minutes: 10

provider:
  type: aws
  region: eu-central-1
  cache_stopped_nodes: true # `ray down` then stops the head and keeps its disk, which holds the search.

auth:
  ssh_user: ubuntu

head_node_type: head

available_node_types:
  head: # Redis, Kafka, the map, and a Triton for when no GPU node is up.
    resources: { CPU: 0 }
    node_config: &machine
      InstanceType: m7i.2xlarge
      ImageId: ami-00000000000000000 # Ubuntu 24.04 in your region.
      MetadataOptions: { HttpTokens: required }
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: { VolumeSize: 1000, VolumeType: gp3, Encrypted: true } # A drone sends 2 GB an hour.
  ingest:
    min_workers: 1
    max_workers: 8
    resources: { CPU: 4 }
    node_config:
      <<: *machine
      InstanceType: c7i.xlarge
      BlockDeviceMappings: &small_disk
        - DeviceName: /dev/sda1
          Ebs: { VolumeSize: 100, VolumeType: gp3, Encrypted: true }
  gpu:
    min_workers: 0
    max_workers: 4
    resources: { CPU: 0, triton: 1 }
    node_config:
      <<: *machine
      InstanceType: g6.xlarge
      ImageId: ami-00000000000000000 # Ubuntu 24.04 with NVIDIA's driver, such as AWS's Deep Learning Base.
      BlockDeviceMappings: *small_disk
    worker_setup_commands:
      - skysweep doctor --fetch --profile fleet

file_mounts:
  ~/skysweep/dist: dist
  ~/skysweep/constraints.txt: constraints.txt
  ~/skysweep/settings.yaml: cluster/settings.yaml

setup_commands:
  - sudo apt-get update -qq && sudo apt-get -o DPkg::Lock::Timeout=300 install -y -qq python3-venv tmux
  - python3 -m venv ~/skysweep/venv
  - grep -q skysweep/venv ~/.bashrc || echo 'export PATH=~/skysweep/venv/bin:$PATH' >> ~/.bashrc
  - pip install --quiet -c ~/skysweep/constraints.txt "$(ls -t ~/skysweep/dist/*.whl | head -1)[fleet]"
  - pip install --quiet --force-reinstall --no-deps "$(ls -t ~/skysweep/dist/*.whl | head -1)"

head_setup_commands:
  - pip install --quiet -c ~/skysweep/constraints.txt "boto3<2"
  - skysweep doctor --fetch --profile fleet

worker_setup_commands: []

# In place of `ray stop` and `ray start`. Each node's resources, above, reach it from the autoscaler.
head_start_ray_commands:
  - >-
    skysweep node head --detach --address "$(hostname -I | cut -d' ' -f1)" --cpus 0
    --autoscaling-config ~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - skysweep node join "$RAY_HEAD_IP:6380" --detach
