([selector, status]) => {
  window.shownAt = new Promise((resolve, reject) => {
    const look = () => {
      if (document.querySelector(selector).textContent.trim() === status) resolve(Date.now());
    };
    new MutationObserver(look).observe(document.body, { subtree: true, childList: true, characterData: true });
    setTimeout(() => reject(new Error(`${status} was never shown`)), 30_000);
  });
}
