{
  const form = document.getElementById("service-search");

  // The address keeps the search, so that reloading, Back and a shared link show the same rows.
  form.addEventListener("input", () => {
    form.elements.page.value = 1;
    const filled = [...new FormData(form)].filter(([name, value]) => value && name !== "page");
    history.replaceState(null, "", filled.length ? `?${new URLSearchParams(filled)}` : location.pathname);
  });
}
