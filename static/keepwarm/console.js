// Loaded before the page is drawn, so that a dark page never flashes light.
document.documentElement.dataset.bsTheme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";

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

// The log follows its end until the reader scrolls up.
let following = true;
document.addEventListener("scroll", ({ target }) => {
  if (target.id === "log") following = target.scrollHeight - target.scrollTop - target.clientHeight < 24;
}, { capture: true });

function followLog() {
  const log = document.getElementById("log");
  if (log && following) log.scrollTop = log.scrollHeight;
}
document.addEventListener("DOMContentLoaded", followLog);
document.addEventListener("htmx:after:swap", followLog);

function showOffline(offline) {
  document.getElementById("offline").hidden = !offline;
}
document.addEventListener("htmx:error", () => showOffline(true));
document.addEventListener("htmx:after:request", ({ detail }) => showOffline(detail.ctx.response.status >= 500));
