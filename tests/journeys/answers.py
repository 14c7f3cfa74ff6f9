import json
import subprocess

START_SECONDS = 600


def answer_to(curl):
    reply = subprocess.check_output(["bash", "-c", curl], text=True, stderr=subprocess.DEVNULL)
    return json.loads(reply)["choices"][0]["message"]["content"]
