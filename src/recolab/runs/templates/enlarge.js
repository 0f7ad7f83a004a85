// A click on a figure shows it as large as the window, and at least at its own size.
const dialog = document.querySelector("dialog");
dialog.onclick = () => dialog.close();
for (const image of document.querySelectorAll("figure img")) {
  const enlarge = () => {
    const large = image.cloneNode();
    const { naturalWidth, naturalHeight } = image;
    const fitting = Math.min(innerWidth, (1.5 * innerHeight * naturalWidth) / naturalHeight) - 80;
    large.width = Math.max(fitting, naturalWidth, 1.4 * image.width);
    dialog.replaceChildren(large);
    dialog.showModal();
  };
  Object.assign(image, { tabIndex: 0, title: "Click to enlarge", onclick: enlarge });
  image.onkeydown = ({ key }) => key === "Enter" && enlarge();
}
