// Runs before the page is drawn, so that a dark page never flashes light.
{
  const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
  const root = document.documentElement;

  function applyTheme() {
    const choice = localStorage.getItem("theme") ?? "system";
    const theme = choice === "system" ? (systemIsDark.matches ? "dark" : "light") : choice;
    for (const radio of document.querySelectorAll(".themes input")) radio.checked = radio.value === choice;
    if (root.dataset.bsTheme === theme) return;
    root.dataset.bsTheme = theme;
    root.classList.toggle("dark-mode", theme === "dark"); // the API reference's name for it
    document.dispatchEvent(new Event("themechange"));
  }

  applyTheme();
  document.addEventListener("DOMContentLoaded", applyTheme);
  systemIsDark.addEventListener("change", applyTheme);
  addEventListener("storage", applyTheme); // chosen in another tab
  document.addEventListener("change", ({ target }) => {
    if (!target.closest(".themes")) return;
    localStorage.setItem("theme", target.value);
    applyTheme();
  });
}
