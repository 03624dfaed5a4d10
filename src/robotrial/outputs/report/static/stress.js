// The videos of one scene, plain and varied, for each axis that loses successes.

for (const videos of document.querySelectorAll(".example .videos")) {
  for (const place of videos.children) {
    const video = player(place.dataset.video);
    video.preload = "metadata"; // A page can have a hundred.
    place.append(video);
  }
  videos.after(playTogether(videos));
}
