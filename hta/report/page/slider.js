// The slider chooses a threshold. Each stop is [threshold, its label, the recommendation there], all worked
// out in Python, so this script only shows them and moves the line that marks the threshold in each figure.
const stops = JSON.parse(document.getElementById("stops").textContent);
const slider = document.getElementById("wtp");

// Where a value lies in the SVG. An axis is its two limits, and then where those lie.
function positionOn(axis, value) {
  const [low, high, start, end] = axis;
  return start + ((value - low) / (high - low)) * (end - start);
}

function moveMarker(marker, wtp) {
  const { vertical, x, y } = JSON.parse(marker.closest("figure").dataset.axes);
  const point = (across, up) => `${positionOn(x, across)} ${positionOn(y, up)}`;
  if (vertical) {
    marker.setAttribute("d", `M${point(wtp, y[0])}L${point(wtp, y[1])}`);
  } else {
    // On the cost-effectiveness plane, the threshold is the slope of a line through the origin.
    marker.setAttribute("d", `M${point(x[0], wtp * x[0])}L${point(x[1], wtp * x[1])}`);
  }
}

function showThreshold() {
  const [wtp, label, verdict] = stops[slider.value];
  document.getElementById("verdict").textContent = verdict;
  document.querySelector(".slider output").textContent = label;
  slider.setAttribute("aria-valuetext", label);
  for (const marker of document.querySelectorAll(".threshold-marker > path")) {
    moveMarker(marker, wtp);
  }
}

slider.addEventListener("input", showThreshold);
// The slider starts hidden, so that a reader whose browser runs no scripts never sees it.
slider.parentElement.hidden = false;
showThreshold();
