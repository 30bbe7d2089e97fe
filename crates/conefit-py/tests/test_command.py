"""The command that the wheel installs."""

import json
import os
import shutil
import signal
import subprocess
import sys
import sysconfig

import numpy as np
import pytest
from support import endless

import conefit

SCRIPT = shutil.which("conefit", path=sysconfig.get_path("scripts"))


@pytest.fixture(params=[[SCRIPT], [sys.executable, "-m", "conefit"]], ids=["script", "module"])
def command(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return request.param


def test_the_demo_agrees_with_the_functions(command):
    summary = json.loads(subprocess.check_output([*command, "demo", "--json"]))
    assert summary["relative_error"] == conefit.unmix(conefit.make_scene().cube, 5).relative_error


@pytest.mark.parametrize(("arguments", "status"), [(["info", "absent.npy"], 1), (["nnls"], 2)])
def test_a_failure_is_an_exit_status_and_a_message(command, arguments, status):
    done = subprocess.run([*command, *arguments], capture_output=True, text=True)
    assert done.returncode == status and done.stderr.startswith("error:")


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_ctrl_c_saves_the_best_result_so_far(command, tmp_path):
    for name, values in zip("ab", endless(), strict=True):
        np.save(name, values)
    arguments = ["nnls", "a.npy", "b.npy", "--k", "8", "--time-limit", "60"]
    with subprocess.Popen([*command, *arguments], stderr=subprocess.PIPE, text=True) as child:
        # The first line of progress shows that the solver is at work.
        child.stderr.readline()
        child.send_signal(signal.SIGINT)
        assert "Traceback" not in child.stderr.read()
    assert child.returncode == 130
    assert json.loads((tmp_path / "conefit-out/summary.json").read_text())["status"] == "cancelled"
