// The brief. All its content comes as JSON from brief.py, so no text of a user's is read as markup.
#let content = json(bytes(sys.inputs.content))
#let (ink, muted, accent, alarm) = (rgb("#1d2430"), rgb("#566070"), rgb("#1f5fb0"), rgb("#b3362f"))

#set document(title: "Particles in the air, and their sources")
#set page(paper: "a4", margin: (x: 20mm, top: 18mm, bottom: 20mm), footer: context text(8.5pt, muted)[
  Made by aerosource #content.version. The full report has the methods and all the figures.
  #h(1fr) #counter(page).display()
])
#set text(font: "Libertinus Serif", size: 11.5pt, fill: ink, lang: "en")
#set par(leading: 0.6em, spacing: 0.9em)
#set list(spacing: 0.8em, marker: text(accent)[•])
#show heading.where(level: 1): set text(23pt)
#show heading.where(level: 2): it => block(above: 1.25em, below: 0.7em, sticky: true, text(14pt, accent, it.body))
#let caption(body) = block(above: 1em, text(9.5pt, muted, body))

#let source-bars(bars) = block(breakable: false, above: 1.3em, {
  let most = calc.max(1e-9, ..bars.map(bar => calc.max(bar.value, ..bar.ends)))
  grid(
    columns: (1.75fr, 1fr, auto),
    column-gutter: 8pt,
    row-gutter: 9pt,
    align: (left + horizon, left + horizon, right + horizon),
    ..bars.map(bar => (
      par(leading: 0.4em)[*#bar.name* \ #text(9.5pt, muted, bar.meaning)],
      box(width: 100%, height: 13pt, {
        place(top + left, rect(width: 100% * bar.value / most, height: 100%, fill: rgb(bar.colour)))
        if bar.ends.len() > 0 {
          let (low, high) = bar.ends.map(end => 100% * end / most)
          for stroke in (2.2pt + white, 0.8pt + ink) {
            place(top + left, line(start: (low, 50%), end: (high, 50%), stroke: stroke))
          }
        }
      }),
      strong(bar.label),
    )).flatten(),
  )
  caption[Each bar is a source's average. The thin line is the range in which it lies, with a chance of nine in ten.]
})

#let day-bars(days, mass) = block(breakable: false, {
  let highest = calc.max(1e-9, if days.limit == none { 0 } else { days.limit }, ..days.bars.map(bar => bar.at(1)))
  let step = (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 5000).find(each => highest / each < 5)
  let at(value) = 100% - 100% * value / (1.04 * highest)
  let across(value, stroke) = place(top + left, line(start: (0%, at(value)), end: (100%, at(value)), stroke: stroke))
  pad(left: 20pt, bottom: 13pt, top: 4pt, box(width: 100%, height: 140pt, {
    for n in range(calc.floor(highest / step) + 1) {
      across(n * step, 0.4pt + luma(205))
      let label = text(9pt, muted, str(calc.round(n * step, digits: 1)))
      place(top + left, dx: -24pt, dy: at(n * step) - 3pt, box(width: 20pt, align(right, label)))
    }
    for (day, value, over) in days.bars {
      let bar = rect(width: 85% / days.length, height: 100% - at(value), fill: if over { alarm } else { rgb("#8fa9c9") })
      place(top + left, dx: 100% * day / days.length, dy: at(value), bar)
    }
    if days.limit != none { across(days.limit, (paint: ink, thickness: 0.7pt, dash: "dashed")) }
    for (day, label) in days.ticks {
      place(top + left, dx: 100% * day / days.length, dy: 100%, line(end: (0pt, 3pt), stroke: 0.5pt + muted))
      place(top + left, dx: 100% * day / days.length - 25pt, dy: 100% + 5pt, box(width: 50pt, align(center, text(9pt, muted, label))))
    }
  }))
  caption[Each day's mean #mass, in µg/m³. #if days.limit != none [The dashed line is the limit, and days over it are red.] A gap is a day with no mean.]
})

#for station in content.stations {
  pagebreak(weak: true)
  heading(level: 1)[Particles in the air at #station.station]
  text(13pt, muted, station.period)
  for caution in station.cautions { block(fill: rgb("#fdf3d7"), inset: 7pt, width: 100%, caution) }
  if station.figures.len() > 0 {
    grid(columns: (1fr,) * station.figures.len(), gutter: 8pt, inset: 9pt, fill: rgb("#eef2f7"),
      ..station.figures.map(((number, meaning)) => [#text(20pt, accent, strong(number)) \ #text(10pt, meaning)]))
  }
  for (title, sentences) in station.topics {
    if title == "The worst days" { pagebreak(weak: true) }
    heading(level: 2, title)
    if title == "The worst days" {
      if station.days != none { day-bars(station.days, station.mass) }
      list(..sentences)
      caption[A normal day is a middling one of the weeks before.]
    } else { par(sentences.join(" ")) }
    if title == "Its sources" { source-bars(station.bars) }
  }
}
