{
  const byId = (id) => document.getElementById(id);
  const isAboveTheEnd = (log) => log.scrollHeight - log.scrollTop - log.clientHeight > 24;
  let followedTo = 0;

  function follow() {
    const log = byId("log");
    if (!log || !byId("log-follow").checked) return;
    // New lines can come between the reader's scrolling and its event.
    if (log.scrollTop < followedTo && isAboveTheEnd(log)) return setFollowing(false);
    log.scrollTop = log.scrollHeight;
    followedTo = log.scrollTop;
    highlight(log.firstChild, byId("log-search").defaultValue.toLowerCase());
  }

  function highlight(node, wanted) {
    if (!wanted || !CSS.highlights) return;
    const text = node.data.toLowerCase(), found = new Highlight();
    for (let at = text.indexOf(wanted); at >= 0; at = text.indexOf(wanted, at + wanted.length)) {
      found.add(new StaticRange({ startContainer: node, startOffset: at, endContainer: node, endOffset: at + wanted.length }));
    }
    CSS.highlights.set("found", found);
  }

  // The page shows only the last lines, so while someone reads further up they must stand still.
  function setFollowing(following) {
    followedTo = 0;
    byId("log-follow").checked = following;
    byId("log").toggleAttribute("hx-morph-skip", !following);
    if (following) htmx.ajax("GET", document.querySelector("[data-version]").getAttribute("hx-get"), { swap: "none" });
  }

  document.addEventListener("scroll", ({ target }) => {
    if (target.id === "log" && target.scrollTop < followedTo && isAboveTheEnd(target)) setFollowing(false);
  }, { capture: true });

  document.addEventListener("change", ({ target }) => {
    if (target.id === "log-follow") setFollowing(target.checked);
    if (target.id === "log-pod") target.form.requestSubmit();
  });

  document.addEventListener("htmx:after:settle", follow);
  addEventListener("resize", follow);
  follow();
}
