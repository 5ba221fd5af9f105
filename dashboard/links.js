// Follow our own links as the Back button would, which spares loading the whole app again.
if (!window.covauditLinks) {
  window.covauditLinks = true;
  // The second half of a double click may land on a button that the first has moved there.
  document.addEventListener("click", (event) => {
    if (event.detail < 2 || !event.target.closest?.('[data-testid="stFormSubmitButton"]')) return;
    event.preventDefault();
    event.stopPropagation();
  }, true);
  document.addEventListener("click", (event) => {
    const link = event.target.closest?.('.cv a[href^="./"]');
    if (!link || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    history.pushState({}, "", link.href);
    dispatchEvent(new PopStateEvent("popstate"));
    document.querySelector('[data-testid="stMain"]')?.scrollTo(0, 0);
  });
}
