byId("every")?.addEventListener("change", ({ target }) => {
  for (const box of document.querySelectorAll("td input[type=checkbox]")) box.checked = target.checked;
});

function drawMap() {
  byId("map").replaceChildren();
  buildingMap(byId("map"), data.plan, [data.event], { focus: data.event, tallest: 420 });
  legend(byId("legend"), [data.event], mapKey(data.plan, [data.event]));
}
if (byId("map")) (onresize = drawMap)();
