"""A program that a test steers: it evaluates each line of its stdin, and answers on a descriptor."""

import json
import os
import select
import subprocess
import sys
from pathlib import Path


class Guest:
    def __init__(self, program, folder, cwd, variables):
        answers, theirs = os.pipe()
        self.answers = os.fdopen(answers)
        self.process = subprocess.Popen(
            [sys.executable, Path(__file__).with_name(program), folder, str(theirs)],
            env=os.environ | variables,
            cwd=cwd,
            pass_fds=[theirs],
            text=True,
            **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE),
        )
        os.close(theirs)

    def send(self, expression):
        print(expression, file=self.process.stdin, flush=True)

    def receive(self):
        assert select.select([self.answers], [], [], 120)[0], "no answer"
        answer = self.answers.readline()
        assert answer, self.process.stderr.read()
        return json.loads(answer)

    def __call__(self, expression):
        self.send(expression)
        return self.receive()

    def kill(self):
        self.process.kill()
        self.leave()
        self.answers.close()

    def leave(self):
        """Its exit code, stdout and stderr."""
        output = self.process.communicate(timeout=60)
        return self.process.returncode, *output


def serve(names):
    with os.fdopen(int(sys.argv[2]), "w", buffering=1) as answers:
        for line in sys.stdin:
            try:
                answer = eval(line, names)
            except Exception as error:
                answer = f"{type(error).__name__}: {error}"
            print(json.dumps(answer, default=repr), file=answers)
