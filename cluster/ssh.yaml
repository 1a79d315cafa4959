# Your own machines, over SSH. Change the addresses and the user, then follow docs/reference/deploying.md.
# Each machine needs the same version of Python (3.11 or later, with venv), and rsync.
cluster_name: skysweep

provider:
  type: local
  head_ip: 192.168.1.10 # An IP address, not a name.
  worker_ips: [192.168.1.11, 192.168.1.12]

# min_workers: 1 # Unset, every machine is started. Set, the rest are started when actors need their cores.

auth:
  ssh_user: skysweep
  ssh_private_key: ~/.ssh/skysweep # Ray copies it to the head, so make one for this cluster alone.

file_mounts:
  ~/skysweep/dist: dist
  ~/skysweep/constraints.txt: constraints.txt
  ~/skysweep/settings.yaml: cluster/settings.yaml

setup_commands:
  - python3 -m venv ~/skysweep/venv
  - grep -q skysweep/venv ~/.bashrc || echo 'export PATH=~/skysweep/venv/bin:$PATH' >> ~/.bashrc
  - pip install --quiet -c ~/skysweep/constraints.txt "$(ls -t ~/skysweep/dist/*.whl | head -1)[fleet]"
  - pip install --quiet --force-reinstall --no-deps "$(ls -t ~/skysweep/dist/*.whl | head -1)"

head_setup_commands:
  - skysweep doctor --fetch --profile fleet

worker_setup_commands:
  - if nvidia-smi -L; then skysweep doctor --fetch --profile fleet; fi

# In place of `ray stop` and `ray start`. The head's cores are left to Redis, Kafka and the map.
# Ray's second autoscaler counts a fixed head as a worker, and so never starts the last machine.
head_start_ray_commands:
  - >-
    RAY_enable_autoscaler_v2=0
    skysweep node head --detach --address "$RAY_CLOUD_INSTANCE_ID" --cpus 0
    --autoscaling-config ~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - skysweep node join "$RAY_HEAD_IP:6380" --detach $(nvidia-smi -L >/dev/null 2>&1 && echo --triton)
