// What a reader would find cut off, overprinted or broken on the page as it is laid out now.
() => {
  const faults = [];
  const shown = (selector) =>
    [...document.querySelectorAll(selector)].filter((element) => element.checkVisibility());
  const about = (element) => `${element.tagName} "${element.textContent.trim().slice(0, 40)}"`;
  const edge = document.documentElement.clientWidth;

  for (const element of shown("table, td, th, figure, svg text, p, li, .forest span")) {
    const box = element.getBoundingClientRect();
    const room = element.parentElement.closest("figure")?.getBoundingClientRect();
    const [left, right] = room && element.tagName == "TABLE" ? [room.left, room.right] : [0, edge];
    if (box.left < left - 1 || box.right > right + 1) faults.push(`cut off: ${about(element)}`);
    if (element.matches("td, th") && element.scrollWidth > element.clientWidth + 2)
      faults.push(`overflows: ${about(element)}`);
  }

  for (const svg of shown("svg")) {
    const texts = [...svg.querySelectorAll("text")].filter((text) => text.textContent);
    for (const [at, first] of texts.entries()) {
      for (const second of texts.slice(at + 1)) {
        const [a, b] = [first, second].map((text) => text.getBoundingClientRect());
        const across = Math.min(a.right, b.right) - Math.max(a.left, b.left);
        const down = Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top);
        if (across > 0 && down > 3) faults.push(`overprinted: ${about(first)}, ${about(second)}`);
      }
    }
  }

  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    for (const word of walker.currentNode.data.matchAll(/\w{2,}/g)) {
      const range = new Range();
      range.setStart(walker.currentNode, word.index);
      range.setEnd(walker.currentNode, word.index + word[0].length);
      if (word[0].length <= 24 && range.getClientRects().length > 1)
        faults.push(`broken: ${word[0]}`);
    }
  }

  for (const table of shown("table")) {
    if (!table.parentElement.querySelector("h3, figcaption")) faults.push(`untitled: ${about(table)}`);
  }
  return [...new Set(faults)];
}
