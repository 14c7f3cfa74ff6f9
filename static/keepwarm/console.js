document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-opens], [data-closes], [data-copy]");
  if (!button) return;
  if (button.dataset.opens) document.getElementById(button.dataset.opens).showModal();
  else if (button.dataset.copy) copy(document.getElementById(button.dataset.copy));
  else button.closest("dialog").close();
});

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// A page that shows a new key is the answer to a POST. After this, reloading it makes no second key.
history.replaceState(null, "");

// The selection shows what was taken. navigator.clipboard would need https away from localhost.
function copy(element) {
  getSelection().selectAllChildren(element);
  document.execCommand("copy");
}

document.addEventListener("input", (event) => {
  const radio = event.target.dataset.selects;
  if (radio) document.getElementById(radio).checked = true;
}, { capture: true });

function showOffline(offline) {
  document.getElementById("offline").hidden = !offline;
}
document.addEventListener("htmx:error", () => showOffline(true));
document.addEventListener("htmx:after:request", ({ detail }) => showOffline(detail.ctx.response.status >= 500));

// A tab that nobody sees asks nothing of the console, and catches up when it is shown.
const isPoll = (ctx) => ctx.sourceEvent?.type === "every";
document.addEventListener("htmx:config:request", (event) => {
  if (document.hidden && isPoll(event.detail.ctx)) event.preventDefault();
});
document.addEventListener("visibilitychange", () => {
  for (const poller of document.querySelectorAll("[hx-trigger*=every]")) poller.dispatchEvent(new Event("every"));
});

// A poll that brings nothing new leaves the page alone, with its selection and open details.
const lastReplies = new WeakMap();
document.addEventListener("htmx:before:swap", (event) => {
  const { ctx } = event.detail;
  if (isPoll(ctx) && lastReplies.get(ctx.sourceElement) === ctx.text) event.preventDefault();
  lastReplies.set(ctx.sourceElement, ctx.text);
});

document.addEventListener("DOMContentLoaded", () => {
  document.querySelector("[aria-invalid=true]")?.focus();
});
