// The texts of the page that are cut off, too small, or have less contrast than WCAG's level AA asks.
(() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (layers) => {
    for (const colour of layers) {
      canvas.fillStyle = colour;
      canvas.fillRect(0, 0, 1, 1);
    }
    const linear = (part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4);
    const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data].map((part) => linear(part / 255));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  };
  const lineage = (element) => (element ? [...lineage(element.parentElement), element] : []);
  const hasText = (element) => [...element.childNodes].some((node) => node instanceof Text && node.data.trim());
  const faults = [];
  for (const element of [...document.body.querySelectorAll("*")].filter((it) => it.checkVisibility())) {
    // On a phone, the graph and the tables scroll sideways.
    const mayScroll = innerWidth < 760 && element.matches(".scrolls, #viewport");
    const isCut = element.clientWidth > 0 && element.scrollWidth > element.clientWidth + 1;
    if (isCut && !mayScroll && !element.closest("svg")) faults.push(`cut: ${element.textContent}`);
    if (!hasText(element)) continue;
    const { color, fontSize } = getComputedStyle(element);
    const behind = lineage(element).map((it) => getComputedStyle(it).backgroundColor);
    const [dark, light] = [luminance(behind), luminance([...behind, color])].sort((a, b) => a - b);
    if ((light + 0.05) / (dark + 0.05) < 4.5) faults.push(`faint: ${element.textContent}`);
    if (parseFloat(fontSize) * element.currentCSSZoom < 11) faults.push(`small: ${element.textContent}`);
    if (/\d\d:\d\d:\d\d(?! UTC)/.test(element.textContent)) faults.push(`no zone: ${element.textContent}`);
  }
  return faults;
})()
