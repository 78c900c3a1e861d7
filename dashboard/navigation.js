// The only code that changes the address. Streamlit hears of it as of a press on Back, and draws
// the page that the address names. Its sanitizer drops a script with a less-than sign.
if (!window.zoowatchNavigation) {
  window.zoowatchNavigation = true;
  const root = document.documentElement;
  const normal = (query) => new URLSearchParams(query).toString();
  let focused = null;

  const go = (address, how) => {
    history[how]({}, "", address);
    dispatchEvent(new PopStateEvent("popstate"));
  };

  // Until the page for this address is drawn, the old one is dimmed.
  const check = () => {
    // The old page's mark can stay, before or after the new one, until Streamlit clears it away.
    const [drawn, another] = document.querySelectorAll('[id="drawn"]');
    if (!drawn) return;
    if (another) {
      root.dataset.page = "drawing";
      return;
    }
    const { page, query, pinned } = drawn.dataset;
    const last = location.pathname.split("/").filter(Boolean).pop();
    const pages = document.querySelector("nav[data-pages]")?.dataset.pages.split(" ") ?? [];
    const isOurs =
      page === (pages.includes(last) ? last : "overview") &&
      normal(query) === normal(location.search);
    root.dataset.page = isOurs && !pinned ? "drawn" : isOurs ? "pinning" : "drawing";
    if (isOurs && pinned) {
      delete drawn.dataset.pinned;
      go(pinned, "replaceState");
      root.dataset.page = "pinning";
    } else if (isOurs && focused) {
      document.querySelector(`[data-name="${CSS.escape(focused)}"]`)?.focus();
      focused = null;
    }
  };
  const marks = (node) => node.nodeType === 1 && (node.id === "drawn" || node.querySelector("#drawn"));
  new MutationObserver((changes) => {
    if (changes.some((change) => [...change.addedNodes, ...change.removedNodes].some(marks))) check();
  }).observe(document.body, { childList: true, subtree: true });

  addEventListener("popstate", (event) => {
    // After Back, a box must not keep a choice that the address no longer has.
    if (event.isTrusted) {
      for (const option of document.querySelectorAll(".zw option")) {
        option.selected = option.defaultSelected;
      }
    }
    check();
  });

  document.addEventListener("click", (event) => {
    const link = event.target.closest?.('.zw a[href^="/"]');
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    if (link.pathname !== location.pathname || !link.classList.contains("stay")) {
      document.querySelector('[data-testid="stMain"]')?.scrollTo(0, 0);
    }
    if (link.href !== location.href) go(link.href, "pushState");
  });

  document.addEventListener("change", (event) => {
    const box = event.target;
    const { name, clears = "" } = box.dataset;
    if (!name || !box.closest(".zw")) return;
    const isOffered = (option) => option.value === box.value;
    if (box.list && box.value && ![...box.list.options].some(isOffered)) return;
    const address = new URL(location);
    for (const key of [...address.searchParams.keys()]) {
      if (key.endsWith("-page") || clears.split(" ").includes(key)) address.searchParams.delete(key);
    }
    if (box.value) address.searchParams.set(name, box.value);
    else address.searchParams.delete(name);
    focused = box.tagName === "SELECT" ? name : null;
    go(address, "pushState");
  });
  check();
}
