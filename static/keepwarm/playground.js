// What the model says goes into the page only as text nodes.
const form = document.getElementById("chat");
const element = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString("en");
const time = (seconds) => (seconds < 1 ? `${Math.round(seconds * 1000)} ms` : `${seconds.toFixed(2)} s`);

let earlier = [];
let asking = null;

class Turn {
  constructor(question) {
    this.node = element("turn").content.firstElementChild.cloneNode(true);
    this.slot("question").textContent = question;
    element("transcript").append(this.node);
    element("transcript").scrollTop = element("transcript").scrollHeight;
  }

  slot(name) {
    return this.node.querySelector(`[data-slot=${name}]`);
  }

  get answer() {
    return this.slot("text").textContent;
  }

  show(name, data) {
    if (name === "error") throw new Error(data.detail);
    if (name === "text" || name === "reasoning") this.slot(name).append(data.text);
    if (name === "first_token") this.slot(name).textContent = time(data.seconds);
    if (name === "choice") this.showChoice(data);
    if (name === "done") {
      const cut = data.finish_reason === "length" ? ", cut off" : "";
      this.slot("cached").textContent = `${count(data.cached_tokens)} of ${count(data.prompt_tokens)} tokens`;
      this.slot("ending").textContent = `${count(data.answer_tokens)} tokens in ${time(data.seconds)}${cut}`;
    }
  }

  showChoice({ pod, reason, held_seconds, offers }) {
    const held = held_seconds >= 0.01 ? ` It waited ${time(held_seconds)} in the router.` : "";
    this.slot("pod").textContent = pod;
    this.slot("reason").textContent = reason + held;
    const details = this.node.querySelector("details");
    details.hidden = !offers.length;
    details.addEventListener("toggle", () => details.scrollIntoView({ block: "nearest" }));
    for (const offer of offers) {
      const row = this.node.querySelector("tbody").insertRow();
      const counts = [offer.cached_tokens, offer.peer_tokens, offer.queued_tokens, offer.running].map(count);
      const foreseen = offer.predicted_seconds === null ? "–" : time(offer.predicted_seconds);
      for (const text of [offer.pod, ...counts, foreseen]) row.insertCell().textContent = text;
    }
  }

  // The engine counts cached tokens only at an answer's end.
  endEarly(how) {
    this.slot("cached").textContent = "–";
    this.slot("ending").textContent = how;
  }
}

async function* events(messages, signal) {
  const { system, temperature, max_tokens, csrfmiddlewaretoken } = form.elements;
  const reply = await fetch(form.action, {
    method: "POST",
    headers: { "Content-Type": "application/json", "X-CSRFToken": csrfmiddlewaretoken.value },
    body: JSON.stringify({
      messages: system.value.trim() ? [{ role: "system", content: system.value }, ...messages] : messages,
      temperature: temperature.valueAsNumber,
      max_tokens: max_tokens.valueAsNumber,
    }),
    signal,
  });
  if (!reply.ok) throw new Error(await refusalIn(reply));
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", read; !(read = await reader.read()).done; ) {
    const frames = (rest + read.value).split("\n\n");
    rest = frames.pop();
    for (const frame of frames) {
      const [, name, data] = frame.match(/^event: (\w+)\ndata: (.*)/) ?? [];
      if (name) yield [name, JSON.parse(data)];
      if (name === "done") return;
    }
  }
  throw new Error("The answer broke off.");
}

async function refusalIn(reply) {
  if (reply.status === 401) return "You are signed out. Reload the page.";
  const texts = (value) => (typeof value === "string" ? [value] : Object.values(value).flatMap(texts));
  return reply.json().then((body) => texts(body).join(" "), () => `The console answered ${reply.status}.`);
}

async function send() {
  const { message } = form.elements;
  const question = message.value;
  if (asking || !question.trim()) return;
  const chat = earlier;
  const asked = { role: "user", content: question };
  const turn = new Turn(question);
  message.value = element("chat-error").textContent = "";
  setAsking(new AbortController());
  try {
    for await (const [name, data] of events([...chat, asked], asking.signal)) following(() => turn.show(name, data));
  } catch (error) {
    const stopped = asking.signal.aborted;
    turn.endEarly(stopped ? "Stopped" : "Broke off");
    if (!stopped) element("chat-error").textContent = error instanceof TypeError ? "The console does not answer." : error.message;
    if (!turn.answer && !turn.slot("reasoning").textContent) {
      turn.node.remove();
      message.value = [question, message.value].filter(Boolean).join("\n");
    }
  }
  if (turn.node.isConnected) chat.push(asked, { role: "assistant", content: turn.answer });
  setAsking(null);
}

function setAsking(controller) {
  asking = controller;
  if (document.activeElement.matches("#send, #stop-answer")) form.elements.message.focus();
  element("transcript").ariaBusy = element("send").hidden = Boolean(asking);
  element("stop-answer").hidden = !asking;
}

// Keeps the end in view, unless the reader has scrolled up.
function following(change) {
  const transcript = element("transcript");
  const atEnd = transcript.scrollHeight - transcript.scrollTop - transcript.clientHeight < 48;
  change();
  if (atEnd) transcript.scrollTop = transcript.scrollHeight;
}

function beginAnew() {
  asking?.abort();
  earlier = [];
  for (const turn of form.querySelectorAll(".turn")) turn.remove();
  element("chat-error").textContent = "";
  form.elements.message.focus();
}

if (form) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    send();
  });
  form.elements.message.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  });
  element("stop-answer").addEventListener("click", () => asking?.abort());
  element("new-chat").addEventListener("click", beginAnew);
  addEventListener("pagehide", () => asking?.abort());
}
