// Lays out the blocks of document.py. Their text arrives as strings, and is never evaluated.
#let doc = json(bytes(sys.inputs.document))
#let ink = rgb("#1b3a57")
#let faint = luma(90)

#set document(title: doc.title + ", " + doc.subtitle, author: doc.author)
#set text(font: ("Libertinus Serif", "Noto Sans CJK JP"), size: 10pt, lang: "en", ligatures: false)
#set par(leading: 0.55em, spacing: 0.9em)
#set page(
  paper: "a4",
  margin: (x: 18mm, top: 18mm, bottom: 20mm),
  footer: context text(size: 8pt, fill: faint)[
    #doc.title · #doc.subtitle #h(1fr) #counter(page).display("1 / 1", both: true)
  ],
)
#show heading: set text(fill: ink)
#show heading.where(level: 1): set text(size: 14pt)
#show heading.where(level: 1): set block(above: 1.5em, below: 0.8em)
#show heading.where(level: 2): set text(size: 11.5pt)
#show heading.where(level: 2): set block(above: 1.3em, below: 0.7em)

// A long name without spaces may break anywhere, rather than run into the next column.
#let wrapped(words, longest: 26) = {
  show regex("[!-~]{" + str(longest) + ",}"): it => it.text.clusters().map(box).join()
  words
}
#let plain = wrapped.with(longest: 70)

#let draw-table(it) = {
  set text(size: 8.5pt)
  let cell(words) = if words in doc.tones {
    text(fill: rgb(doc.tones.at(words)).darken(25%), weight: "bold", words)
  } else { wrapped(words) }
  // Columns of prose share the free width by how much they hold.
  let width(place, style) = if style == "prose" {
    let longest = calc.max(..it.rows.map(row => row.at(place).clusters().len()))
    calc.sqrt(longest + 8) * 1fr
  } else { auto }
  show: block.with(breakable: it.rows.len() > 4 or it.rows.flatten().join().len() > 2000)
  table(
    columns: it.styles.enumerate().map(pair => width(..pair)),
    align: it.styles.map(style => if style == "number" { right } else { left }),
    inset: (x: 5pt, y: 3.5pt),
    stroke: (_, y) => (bottom: if y == 0 { 0.7pt + ink } else { 0.3pt + luma(210) }),
    table.header(..it.header.map(name => text(weight: "bold", fill: ink, name))),
    ..it.rows.flatten().map(words => table.cell(breakable: false, cell(words))),
  )
}

#let draw-facts(it) = grid(
  columns: (auto, 1fr) * it.across,
  column-gutter: 10pt,
  row-gutter: 6.5pt,
  ..it.pairs.map(((name, value)) => (text(fill: faint, name), plain(value))).flatten(),
)

#let draw-finding(it) = {
  let tone = rgb(doc.tones.at(it.tone))
  block(width: 100%, inset: 10pt, fill: tone.lighten(90%), stroke: (left: 3pt + tone))[
    #text(size: 12.5pt, weight: "bold", it.title) #parbreak() #it.text
  ]
}

#let draw-charts(it) = block(breakable: false, sticky: true, grid(
  columns: it.charts.len(),
  row-gutter: 4pt,
  ..it.charts.map(chart => box(width: chart.width * 0.74pt, text(
    size: 9pt,
    weight: "bold",
    fill: ink,
    wrapped(chart.caption),
  ))),
  ..it.charts.map(chart => image(bytes(chart.svg), width: chart.width * 0.74pt, alt: chart.caption)),
))

#if doc.organisation != "" { block(text(size: 12pt, fill: faint, plain(doc.organisation))) }
#block(text(size: 24pt, weight: "bold", fill: ink, doc.title))
#block(below: 1.4em, text(size: 12pt, doc.subtitle))

#for it in doc.blocks {
  if it.kind == "heading" {
    if it.new_page { pagebreak(weak: true) }
    heading(level: it.level, plain(it.text))
  } else if it.kind == "paragraph" {
    par(if it.lead == "" { plain(it.text) } else [#strong(it.lead) #plain(it.text)])
  } else if it.kind == "note" {
    par(text(size: 8.5pt, fill: faint, it.text))
  } else {
    (table: draw-table, facts: draw-facts, finding: draw-finding, charts: draw-charts).at(it.kind)(it)
  }
}
