// The live graph. The server lays it out as it does a plan.

/** How many fit in a line of a card. */
const CARD_LETTERS = 30;

const svg = (tag, attributes) => having(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);

const placed = (target, [left, top, width, height]) =>
  styled(target, { left: `${left}px`, top: `${top}px`, width: `${width}px`, height: `${height}px` });

/** Draws what stays, and returns the function that brings the rest up to date. */
function drawGraph({ width, height, chains, links, nodes }, stages) {
  const wires = svg("svg", { width, height, "aria-hidden": true });
  const paths = links.map(({ path, kind, tip: [x, y] }) => {
    wires.append(svg("path", { d: `M${x - 4} ${y}h8l-4 7z`, class: `tip ${kind}` }));
    return wires.appendChild(svg("path", { d: path, class: `wire ${kind}` }));
  });
  // The usual way needs no name.
  const labels = links.filter(({ label }) => label !== "FORWARD").map(({ label, lines, box: [left, top, width] }) =>
    titled(styled(element("div.label", lines.map((line) => element("span", line))), { left: `${left + width / 2}px`, top: `${top}px` }), label));
  const cards = new Map(nodes.map(({ id, box }) => {
    const stage = stages.get(id);
    const card = placed(element(`button.card.${stage.kind}`), box);
    return [stage, having(card, { title: `${stage.name} (${stage.place})`, "data-stage": id })];
  }));
  const graph = styled(byId("graph"), { width: `${width}px`, height: `${height}px` });
  graph.replaceChildren(...chains.map((box) => placed(element("div.chain"), box)), wires, ...labels, ...cards.values());

  return (verdicts) => {
    const flows = ({ from, to }) => stages.get(from).outRate > 0 && stages.get(to).inRate + stages.get(to).outRate > 0;
    links.forEach((link, at) => paths[at].classList.toggle("flowing", flows(link)));
    for (const [stage, card] of cards) {
      ["bad", "warn"].forEach((tone) => card.classList.toggle(tone, toneOf(stage, verdicts) === tone));
      fill(card, cardContent(stage), element("span.flags", flags(stage, verdicts)));
    }
  };
}

const toneOf = (stage, { speed, time }) => (stage === speed.stage ? "bad" : stage === time.stage ? "warn" : undefined);

const flags = (stage, { speed, time, skew }) => [
  stage === speed.stage && element("span.flag.bad", "Bottleneck"),
  stage === time.stage && element("span.flag.warn", "Holds time back"),
  skew.has(stage) && element("span.flag.warn", "Skewed"),
];

function cardContent(stage) {
  const head = element("span.head", element("b", stage.name));
  if (stage.subtasks.length < stage.parallelism) return [head, element("span.notes", "Not heard from yet")];
  const notes = [
    element("b", `${rate(stage.inputs.length ? stage.inRate : stage.outRate)}/s`),
    stage.late > 0 && element("em", `${count(stage.late)} late`),
    stage.rejected > 0 && element("em", `${count(stage.rejected)} rejected`),
    stage.unread !== null && element("span", `${count(stage.unread)} unread`),
    stage.keys !== null && element("span", plural(stage.keys, "key")),
    stage.progress !== null && element("span", `${percent(stage.progress)} read`),
    (stage.ended || stage.idle || stage.lag !== null) &&
      element("span", stage.ended ? "ended" : stage.idle ? "idle" : `lag ${duration(stage.lag)}`),
  ].filter(Boolean);
  // The table has them all.
  const fits = (_, at) => sum(notes.slice(0, at + 1).map(({ textContent }) => textContent.length + 1)) <= CARD_LETTERS;
  const load = [element("span", `×${stage.parallelism}`), meter(["busy", stage.busy], ["blocked", stage.blocked]), element("small", `${percent(stage.busy)} busy`)];
  return [head, element("span.notes", notes.filter(fits)), element("span.load", load)];
}

