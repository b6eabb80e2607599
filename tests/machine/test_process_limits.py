"""Opening a session where another thread forks, or where the user may start few threads."""

import os
import sys

import pytest

from tests.processes import python, run


@pytest.mark.parametrize("name", ["Session", "InferenceSession"])
@pytest.mark.parametrize("importing", ["hydra", "numpy"])
def test_a_fork_during_the_first_open_waits_for_it(dense, name, importing):
    code = f"""
import os, signal, sys, threading, time
import ortcfg
reached = threading.Event()
class Slow:
    def find_spec(self, name, *_):
        if {importing!r} in sys.modules and not reached.is_set():
            reached.set()
            time.sleep(0.1)
sys.meta_path.insert(0, Slow())
def open_one(): return ortcfg.{name}({str(dense)!r}, profile="fast_start")
threading.Thread(target=open_one).start()
assert reached.wait(60)
if not (child := os.fork()):
    signal.alarm(50)
    os._exit(0 if ortcfg.describe(open_one())["cache"] in ("hit", "built") else 1)
sys.exit(os.waitpid(child, 0)[1])
"""
    done = run(sys.executable, "-c", code)
    assert done.returncode == 0, done.stderr


def test_a_child_that_could_not_wait_says_so(dense):
    python(f"""
        from ortcfg.support import forking
        forking._LONGEST_WAIT, inside, forked = 0, threading.Event(), threading.Event()
        def handler(options): inside.set(), forked.wait()
        threading.Thread(target=ortcfg.Session, args=[{str(dense)!r}, handler]).start()
        inside.wait()
        if not (child := os.fork()):
            os._exit("another thread" not in failure(ortcfg.Session, {str(dense)!r}))
        forked.set()
        assert os.waitpid(child, 0)[1] == 0
    """)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_ulimit_u_counts_the_users_other_processes(dense):
    python(f"""
        import resource, signal
        model = open({str(dense)!r}, "rb").read()
        ortcfg.Session(model, "low_cpu")
        os.setuid(200_000 + os.getpid())
        resource.setrlimit(resource.RLIMIT_NPROC, (12, 12))
        (ready, tell_ready), (end, tell_end) = os.pipe(), os.pipe()
        if not os.fork():
            for _ in range(7): threading.Thread(target=time.sleep, args=[99], daemon=True).start()
            os.write(tell_ready, b"!"), os.close(tell_end), os.read(end, 1), os._exit(0)
        os.read(ready, 1)
        signal.alarm(60)
        refusal = failure(ortcfg.Session, model, {{"session.intra_op_num_threads": 5}})
        assert "ulimit -u leaves room for only 3" in refusal
        ortcfg.Session(model, {{"session.intra_op_num_threads": 4}})
    """)
