"""Steady, seeded requests, each judged against the answer that it must get."""

import hashlib
import itertools
import json
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from enum import StrEnum

import httpx2

CHAT, MESSAGES, COMPLETIONS = "/chat/completions", "/messages", "/completions"
PATIENCE_SECONDS = 150
_REPEATED = 12
_SHARED_OPENINGS = 4


class Ending(StrEnum):
    RIGHT = "right"
    WRONG = "wrong"  # another's text, or a part of it passed off as the whole
    REFUSED = "refused"  # an error status
    HUNG = "hung"
    DROPPED = "dropped"  # the connection broke before the answer began
    CUT = "cut"  # it broke afterwards
    ERROR_EVENT = "error event"


@dataclass(frozen=True)
class Question:
    tenant: str
    route: str
    text: str
    tokens: int
    streamed: bool

    def body(self, model):
        body = {"model": model, "max_tokens": self.tokens, "stream": self.streamed}
        if self.route == COMPLETIONS:
            return body | {"temperature": 0, "prompt": self.text}
        return body | {"temperature": 0, "messages": [{"role": "user", "content": self.text}]}


@dataclass(frozen=True)
class Outcome:
    ending: Ending
    detail: str = ""
    cached: bool = False
    resent: bool = False
    seconds: float = 0
    connected_at: float = 0  # if it had a connection of its own


class Signatures:
    """The stand-in answers with digests of the prompt and of the tenant's salt, over and over."""

    routes = (CHAT, MESSAGES, COMPLETIONS)
    long_answer = 6000

    def __init__(self):
        self._marks = {}

    def learn(self, tenant, ask):
        """Only the router knows a tenant's salt, so its digest is taken from a first answer."""
        mark = ask(Question(tenant, COMPLETIONS, f"Who is {tenant}?", 6, False))[12:]
        assert len(mark) == 6
        assert mark not in self._marks.values(), "Two tenants have one salt."
        self._marks[tenant] = mark

    def prompt(self, opening, case):
        return f"Rule {opening} is to answer briefly. " * 20 + f"Case {case}. " * 20

    def answer(self, question):
        digest = hashlib.sha256(question.text.encode()).hexdigest()[:12]
        return ((digest + self._marks[question.tenant]) * question.tokens)[: 3 * question.tokens]


class Repetitions:
    """A real model goes on repeating a word, by a margin that no rounding overturns."""

    routes = (COMPLETIONS,)
    long_answer = 1000
    _words = ("apple", "river", "stone", "green", "table", "music", "horse", "cloud")

    def learn(self, tenant, ask):
        pass

    def prompt(self, opening, case):
        word = random.Random(case).choice(self._words)
        return f"Rule {opening} is to repeat. " * 20 + f"Case {case}:" + f" {word}" * 40

    def answer(self, question):
        return f" {question.text.split()[-1]}" * question.tokens


def text_of(route, reply):
    """Of a whole reply, or of one event."""
    if route == MESSAGES:
        parts = reply.get("content") or [reply.get("delta") or {}]
        return "".join(part.get("text", "") for part in parts)
    choices = [
        choice.get("message") or choice.get("delta") or choice for choice in reply["choices"]
    ]
    return "".join(choice.get("content") or choice.get("text") or "" for choice in choices)


def judge_stream(route, lines, expected):
    said, last, failure, begun = "", None, None, False
    try:
        for line in lines:
            if line.startswith("data: "):
                last = {"type": "done"} if line == "data: [DONE]" else json.loads(line[6:])
                if "error" in last:  # vLLM's own are followed by [DONE]
                    failure = last["error"]["message"]
                elif last.get("type") != "done":
                    said, begun = said + text_of(route, last), True
    except httpx2.TimeoutException:
        return Outcome(Ending.HUNG, "in mid-stream")
    except httpx2.TransportError as error:
        ending = Ending.CUT if last else Ending.DROPPED
        return Outcome(ending if expected.startswith(said) else Ending.WRONG, repr(error))
    if failure and expected.startswith(said):
        return Outcome(Ending.ERROR_EVENT if begun else Ending.REFUSED, failure)
    if said == expected and last and last.get("type") in ("done", "message_stop"):
        return Outcome(Ending.RIGHT)
    return Outcome(Ending.WRONG, f"{said[:80]!r} for {expected[:80]!r}, ending in {last}")


def judge(question, reply, expected):
    if not reply.is_success:
        return Outcome(Ending.REFUSED, f"{reply.status_code} {reply.read()[:300]}")
    if question.streamed:
        return judge_stream(question.route, reply.iter_lines(), expected)
    said = text_of(question.route, json.loads(reply.read()))
    return Outcome(Ending.RIGHT if said == expected else Ending.WRONG, f"{said} for {expected}")


class Traffic:
    """Sends at its own pace however slow the answers are, so that a stall hides nothing."""

    def __init__(self, endpoint, model, keys, oracle, per_second, seed=7):
        self._model, self._keys, self._oracle = model, keys, oracle
        self._pause, self._random = 1 / per_second, random.Random(seed)
        self._cases = itertools.count(_REPEATED)
        self._keeping, self._reconnecting = (
            httpx2.Client(
                base_url=endpoint,
                timeout=PATIENCE_SECONDS,
                limits=httpx2.Limits(max_connections=None, max_keepalive_connections=kept),
                trust_env=False,
            )
            for kept in (None, 0)
        )
        for tenant in keys:
            oracle.learn(tenant, self._plain_answer)

    def start(self):
        self._done, self._sent = threading.Event(), []
        self._callers = ThreadPoolExecutor(max_workers=200)
        self._pacer = threading.Thread(target=self._pace, daemon=True)
        self._pacer.start()

    def stop(self):
        """The outcome of every request since the start."""
        self._done.set()
        self._pacer.join()
        self._callers.shutdown()
        return [sent.result() for sent in self._sent]

    def right_answers(self):
        return sum(s.done() and s.result().ending == Ending.RIGHT for s in list(self._sent))

    def answer_to(self, question):
        return self._oracle.answer(question)

    def repeated_questions(self):
        """The ones that the result cache comes to hold. Both tenants ask the same."""
        return [self._question(case, t) for case in range(_REPEATED) for t in self._keys]

    def ask(self, question, reconnect=True):
        """Like OpenAI's and Anthropic's clients, resends when a connection breaks unanswered."""
        began = time.monotonic()
        outcome = self._attempt(question, reconnect)
        for _ in range(2):
            if outcome.ending == Ending.DROPPED:
                time.sleep(0.5)
                outcome = replace(self._attempt(question, reconnect), resent=True)
        connected_at = began if reconnect else 0
        return replace(outcome, seconds=time.monotonic() - began, connected_at=connected_at)

    def long_streams_from(self, pod):
        """One that has begun on each route. Gives a function that reads them to their ends."""
        held = []
        for route in self._oracle.routes:
            others = []
            for case in itertools.islice(self._cases, 100):
                text = self._oracle.prompt(case, case)
                question = Question(min(self._keys), route, text, self._oracle.long_answer, True)
                reply = self._send(question).raise_for_status()
                if reply.headers["x-keepwarm-pod"] == pod:
                    held.append((question, reply))
                    break
                others.append(reply)  # kept open, so that the other pod looks busier
            for reply in others:
                reply.close()
        assert len(held) == len(self._oracle.routes)
        return lambda: [judge(q, reply, self._oracle.answer(q)) for q, reply in held]

    def _pace(self):
        while not self._done.wait(self._pause):
            pick = self._random
            case = pick.randrange(_REPEATED) if pick.random() < 0.3 else next(self._cases)
            question = self._question(case, pick.choice(sorted(self._keys)), pick.random() < 0.5)
            self._sent.append(self._callers.submit(self.ask, question, pick.random() < 0.5))

    def _question(self, case, tenant, streamed=False):
        pick = random.Random(case)
        text = self._oracle.prompt(case % _SHARED_OPENINGS, case)
        return Question(
            tenant, pick.choice(self._oracle.routes), text, pick.randint(6, 18), streamed
        )

    def _send(self, question, reconnect=True):
        headers = {"Authorization": f"Bearer {self._keys[question.tenant]}"}
        headers |= {"Connection": "close"} if reconnect else {}
        body, http = question.body(self._model), self._reconnecting if reconnect else self._keeping
        request = http.build_request("POST", question.route, json=body, headers=headers)
        return http.send(request, stream=True)

    def _plain_answer(self, question):
        return text_of(question.route, json.loads(self._send(question).raise_for_status().read()))

    def _attempt(self, question, reconnect):
        reply = None
        try:
            reply = self._send(question, reconnect)
            outcome = judge(question, reply, self._oracle.answer(question))
            return replace(outcome, cached="; hit" in reply.headers.get("cache-status", ""))
        except httpx2.TimeoutException:
            return Outcome(Ending.HUNG, "before the answer")
        except httpx2.TransportError as error:
            return Outcome(Ending.DROPPED, repr(error))
        finally:
            if reply:
                reply.close()
