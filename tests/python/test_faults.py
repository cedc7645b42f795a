"""Full disks, closed pipes, Ctrl-C, failed allocations and threads."""

import os
import resource
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tofro


@pytest.fixture
def genome(examples):
    return examples / "models/lambda.json", examples / "data/lambda.fa.gz"


def files_in(program):
    return {path.name: path.read_bytes() for path in program.folder.iterdir()}


def test_a_full_disk_leaves_the_old_file(program, genome):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    program.file("out.tsv", "old")
    assert "out.tsv: cannot write" in program.error(
        "hmm", "posterior", *genome, "-o", "out.tsv", preexec_fn=limit_files
    )
    assert files_in(program) == {"out.tsv": b"old"}
    with open("/dev/full", "w") as full:
        assert "No space left" in program.error("hmm", "score", *genome, stdout=full)


def test_a_closed_pipe_ends_quietly(program, genome):
    with subprocess.Popen(
        [program.path, "hmm", "posterior", *genome], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.close()
        assert process.stderr.read() == b"" and process.wait() == -signal.SIGPIPE


def hear_interrupts():
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_ctrl_c_leaves_the_old_file(program, genome):
    command = [program.path, "hmm", "score", genome[0], "-", "-o", program.file("out.tsv", "old")]
    with subprocess.Popen(
        command, cwd=program.folder, stdin=subprocess.PIPE, preexec_fn=hear_interrupts
    ) as process:
        process.stdin.write(b">x\n" + b"A" * 200_000)  # which returns once the program is reading
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT
    assert files_in(program) == {"out.tsv": b"old"}


@pytest.mark.parametrize(
    "call",
    [
        "tofro.HMM.fit(np.random.rand(10**5), 4, 'gaussian', iterations=10**6, tolerance=0)",
        "tofro.HMM.categorical(*[np.full(n, 1 / n[-1]) for n in [(900,), (900, 900), (900, 2)]])"
        ".viterbi(np.zeros(10**7, int))",
        "tofro.ctc.loss(np.broadcast_to(np.float32(0), (9000, 20000, 3)), np.tile([1, 2], (9000, 2000)))",
        "tofro.ctc.loss(np.broadcast_to(np.float32(0), (10**6, 3)), np.tile([1, 2], 40000))",
    ],
)
def test_ctrl_c_stops_a_long_call_in_python(call):
    script = f"import numpy as np, tofro\ntry:\n print(flush=True)\n {call}\n"
    script += "except KeyboardInterrupt:\n print('stopped')"
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, preexec_fn=hear_interrupts
    ) as process:
        process.stdout.readline()
        time.sleep(0.6)
        process.send_signal(signal.SIGINT)
        try:
            assert process.communicate(timeout=15)[0] == b"stopped\n"
        finally:
            process.kill()


def test_absurd_input_is_refused_under_a_memory_cap(program, genome):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))

    header = b"{'descr': '<f8', 'fortran_order': False, 'shape': (9000000000000, 900000000)}"
    promise = program.file("x.npy", b"\x93NUMPY\1\0" + bytes([len(header), 0]) + header)
    assert "cut off" in program.error("hmm", "score", genome[0], promise, preexec_fn=cap)
    assert "not UTF-8" in program.error("hmm", "score", genome[0], "/dev/zero", preexec_fn=cap)
    assert "depth" in program.error(
        "hmm", "score", program.file("m.json", "[" * 10**6), genome[1], preexec_fn=cap
    )
    with pytest.raises(ValueError, match="nested"):
        tofro.HMM.load(program.folder / "m.json")


@pytest.fixture(scope="module")
def failing_allocator(tmp_path_factory):
    library = tmp_path_factory.mktemp("preload") / "fail.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("fail_allocation.c")],
        check=True,
    )
    return library


@pytest.mark.parametrize(
    "command",
    [
        "hmm posterior {0}/models/taga.json {0}/data/taga.fa",
        "hmm backward {0}/models/taga.json {0}/data/taga.fa --format json",
        "hmm decode {0}/models/taga.json {0}/data/taga.fa --method legal",
        "hmm train x.csv --states 2 --emission gaussian-mixture --covariance full --group-by g "
        "--restarts 1 --iterations 2",
        "ctc align {0}/data/speech.npy --vocab {0}/data/speech_vocab.json --text-file {0}/data/speech.txt "
        "--format json",
        "ctc decode {0}/data/speech.npy --vocab {0}/data/speech_vocab.json --beam 9 --n-best 2",
    ],
)
def test_every_allocation_can_fail(program, examples, failing_allocator, command):
    program.file(
        "x.csv", "g,a,b\n" + "".join(f"{i // 5},{i * i % 7},{i * 5 % 11}\n" for i in range(10))
    )
    arguments = *command.format(examples).split(), "--threads", 1, "-o", "out"

    def run(failing):
        program.file("out", "old")
        return program.run(
            *arguments, env={**os.environ, "LD_PRELOAD": failing_allocator, "FAIL_AT": str(failing)}
        )

    count, want = int(run(-1).stderr.split()[-1]), files_in(program)
    assert count > 30
    for failing in range(count):
        result = run(failing)
        assert result.returncode in (0, 1), (failing, result.stderr)
        assert files_in(program) in (
            [want] if result.returncode == 0 else [want, {**want, "out": b"old"}]
        ), failing


def test_calls_from_many_threads_at_once(genome):
    model, random = tofro.HMM.load(genome[0]), np.random.default_rng(0)
    symbols, logits = random.integers(0, 4, (24, 30_000)), random.normal(size=(24, 4, 200, 9))

    def work(i):
        gradient = tofro.ctc.loss_and_grad(logits[i], np.tile([1, 2, 3], (4, 20)))[1]
        return (
            model.posteriors(symbols[i]).tobytes(),
            model.viterbi(symbols[i])[0],
            gradient.tobytes(),
        )

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(work, range(24))) == list(map(work, range(24)))


def test_sizes_past_two_to_the_31(genome):
    rows = 2**31 + 1000
    symbols = np.zeros(rows, np.uint8)  # untouched pages, which take no memory
    symbols[-1] = 1
    model = tofro.HMM.categorical([0.5, 0.5], np.full((2, 2), 0.5), [[0.75, 0.25]] * 2)
    assert model.score(symbols) == pytest.approx((rows - 1) * np.log(0.75) + np.log(0.25), abs=1e-3)
    far_apart = np.lib.stride_tricks.as_strided(
        np.zeros(2**31 + 8, np.float16), (2, 3, 2), (2**32, 4, 2)
    )
    far_apart[1, :, 1] = 1
    assert tofro.ctc.loss(far_apart, [[1], [1]])[1] == tofro.ctc.loss(far_apart[1].copy(), [1])
