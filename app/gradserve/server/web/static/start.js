// The first page: send a table.

import { call, path, request } from "./api.js";
import {
  attempt,
  button,
  card,
  chooser,
  field,
  fill,
  fold,
  go,
  h,
  input,
  link,
  select,
} from "./dom.js";
import { modelTable } from "./lists.js";

export async function startView() {
  const recent = await call("models", { query: { limit: 5 } });
  document.title = "gradserve";
  const outcome = h("div");
  const reading = readingOptions();

  async function upload(file) {
    fill(outcome, h("p.muted", { role: "status" }, `Reading ${file.name}…`), h("progress"));
    const dataset = await call("datasets", { file, query: reading.values() });
    go(path`#/datasets/${dataset.id}`);
  }

  async function takeExample() {
    await upload(new File([await (await request("static/houses.csv")).blob()], "houses.csv"));
  }

  const zone = h(
    "div.dropzone",
    h("h2", "Drop a table here"),
    h("p.muted", "CSV, Excel, Parquet or JSON, with a row for each observation"),
    h(
      "div.actions",
      chooser("Choose a file", outcome, upload, "primary"),
      button("Take the example", outcome, takeExample),
    ),
    outcome,
  );
  const drops = {
    ondragover(event) {
      event.preventDefault();
      zone.classList.add("over");
    },
    ondragleave: () => zone.classList.remove("over"),
    ondrop(event) {
      event.preventDefault();
      zone.classList.remove("over");
      const [file] = event.dataTransfer.files;
      if (file) attempt(outcome, () => upload(file));
    },
  };
  const introduction = h(
    "div.hero",
    h("h1", "From a table to a served model"),
    h(
      "p.muted",
      "Pick the column to predict. gradserve fits a linear regression by gradient descent, shows how well it does, and serves its predictions.",
    ),
  );
  // A file that just misses the zone must not replace the page.
  return h(
    "div.stack",
    drops,
    introduction,
    card(null, zone, fold("Reading options", reading.element)),
    recent.items.length > 0 &&
      card("Recent models", modelTable(recent.items), h("p", link("#/models", "All models"))),
  );
}

function readingOptions() {
  const auto = ["", "Detect"];
  const text = () => input({ placeholder: "Detect" });
  const fields = [
    [
      "separator",
      "Separator",
      select([auto, [",", "Comma"], [";", "Semicolon"], ["tab", "Tab"], ["|", "Bar"]]),
    ],
    ["decimal", "Decimal mark", select([auto, [".", "Point"], [",", "Comma"]])],
    ["header", "First row", select([auto, ["true", "Names the columns"], ["false", "Is data"]])],
    ["encoding", "Encoding", text(), "Such as cp1250"],
    ["date_format", "Date format", text(), "Such as %d/%m/%Y"],
    ["sheet", "Sheet", text(), "Of a workbook"],
    ["missing_values", "Also blank", input(), "Such as -999, unknown"],
    ["types", "Column types", text(), "Such as zip:category"],
  ];
  return {
    element: h(
      "div.fields",
      fields.map(([, ...about]) => field(...about)),
    ),
    values: () =>
      fields.map(([name, , control]) => [name, control.value]).filter(([, value]) => value),
  };
}
