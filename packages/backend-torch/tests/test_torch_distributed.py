"""DistributedDataParallel, with this file as the program of each process."""

import datetime
import os
import subprocess
import sys
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import distributed, nn

import tectum
from tectum_backend_torch import to_module

PROCESSES = 2


def make_model(seed):
    torch.manual_seed(seed)
    network = tectum.Network(3, ["lstm(4, peepholes=True)", "last"], seed=seed, dtype="float64")
    return nn.Sequential(nn.Linear(2, 3), to_module(network), nn.Linear(4, 1)).double()


def train(model, rows):
    torch.manual_seed(0)
    x = torch.randn(8, 5, 2, dtype=torch.float64)[rows]
    optimiser = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
    for _ in range(5):
        optimiser.zero_grad()
        nn.functional.mse_loss(model(x), x[:, -1, :1]).backward()
        optimiser.step()


def train_one_share(rank, folder):
    distributed.init_process_group(
        "gloo",
        (folder / "store").as_uri(),
        datetime.timedelta(seconds=60),
        world_size=PROCESSES,
        rank=rank,
    )
    model = make_model(seed=rank)  # every process must come to start from the first one's weights
    train(nn.parallel.DistributedDataParallel(model), slice(rank, None, PROCESSES))
    save_file(model.state_dict(), folder / f"{rank}.safetensors")
    distributed.destroy_process_group()


def test_two_processes_train_as_one_does(tmp_path):
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    processes = [
        subprocess.Popen([sys.executable, __file__, str(rank), tmp_path], env=os.environ | loopback)
        for rank in range(PROCESSES)
    ]
    try:
        assert [process.wait(120) for process in processes] == [0] * PROCESSES
    finally:
        for process in processes:
            process.kill()
    model = make_model(seed=0)
    train(model, slice(None))
    assert not torch.allclose(model[1].weight, make_model(seed=0)[1].weight, atol=1e-3)
    for rank in range(PROCESSES):
        trained = load_file(tmp_path / f"{rank}.safetensors")
        torch.testing.assert_close(trained, dict(model.state_dict()), rtol=1e-12, atol=1e-12)


if __name__ == "__main__":
    train_one_share(int(sys.argv[1]), Path(sys.argv[2]))
