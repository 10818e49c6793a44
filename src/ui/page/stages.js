// The table of stages.

function cells(readings, stage) {
  const { watermark, lag, unread, keys, saved, ended, idle, slowestInput } = readings;
  const cell = (text, isDim) => element(isDim || text === NONE ? "td.dim" : "td", text);
  const counted = (number) => titled(cell(count(number)), number === null ? "" : exact(number));
  const share = (kind) => element("td", element("span.share", percent(readings[kind]), meter([kind, readings[kind]])));
  const trouble = (number) => titled(element(number > 0 ? "td.trouble" : "td.dim", count(number)), exact(number));
  return [
    cell(stage.inputs.length ? rate(readings.inRate) : NONE, readings.inRate === 0),
    cell(stage.outputs.length ? rate(readings.outRate) : NONE, readings.outRate === 0),
    share("busy"),
    share("blocked"),
    titled(cell(moment(watermark)), slowestInput ? `Waits for ${slowestInput}` : ""),
    cell(ended ? "ended" : idle ? "idle" : duration(lag), ended || idle),
    counted(unread),
    counted(keys),
    cell(bytes(saved)),
    counted(stage.inputs.length ? readings.in : readings.out),
    trouble(readings.late),
    trouble(readings.rejected),
  ];
}

function subtaskRow(job, stage, subtask) {
  const speed = stage.inputs.length ? "inRate" : "outRate";
  const share = stage[speed] > 0 && element("small", `${percent(subtask[speed] / stage[speed])} of the rate`);
  const place = job.processes > 1 && ` in process ${subtask.process}`;
  return element("tr.subtask", element("th", `Subtask ${subtask.index}`, place, share), cells(subtask, stage));
}

/** A stage's part of the table: its own row, and one for each subtask while it is open. */
function stageRows(job, stage, isOpen, verdicts) {
  const attributes = { title: stage.place, "data-stage": stage.id, "aria-expanded": isOpen };
  const name = element("th", having(element("button", stage.name), attributes), flags(stage, verdicts));
  // Numbers of a part of its subtasks would pass for those of all.
  const isWhole = stage.subtasks.length === stage.parallelism;
  const numbers = isWhole ? cells(stage, stage) : having(element("td.dim", "Not all its processes have been heard"), { colspan: 12 });
  const rows = element("tbody", element("tr.stage", name, numbers), isOpen && stage.subtasks.map((it) => subtaskRow(job, stage, it)));
  return keyed(having(rows, { class: toneOf(stage, verdicts) ?? "" }), stage.id);
}

