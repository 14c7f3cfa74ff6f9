// An element with data-version tells the console what it shows, and gets 204 while that holds.
{
  const HEADER = "X-Keepwarm-Version";

  document.addEventListener("htmx:before:request", ({ detail: { ctx } }) => {
    const { version } = ctx.sourceElement.dataset;
    if (version !== undefined) ctx.request.headers[HEADER] = version;
  });

  document.addEventListener("htmx:after:request", ({ detail: { ctx } }) => {
    const shown = ctx.sourceElement.dataset, version = ctx.response.headers.get(HEADER);
    if (version && "version" in shown) shown.version = version;
  });
}
