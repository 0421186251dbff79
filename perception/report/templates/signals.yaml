# What the page says of each health signal. health.py applies the rules.
Confidence:
  meaning: The mean probability of the predicted class. Self-training raises it whether or not the labels are right.
  rule: 'Worrying under 0.7, or if adaptation lowers it by 0.05: train longer, or on a source more like this target.'
Classes that are found:
  meaning: Whether the last network finds each class at all. Without labels, a class may simply not be in view.
  rule: 'Worrying at an IoU under 1: train longer or at a larger size, or raise its source_labels.class_weights.'
Agreement, before and after:
  meaning: The share of pixels whose label adaptation kept. It should mend regions, not redraw the scene.
  rule: 'Worrying under 80%: see in the pictures which network is right.'
Classes, before and after:
  meaning: Each class's share of the same frames. Self-training can feed large classes on small ones.
  rule: 'Worrying if one with 0.5% keeps under a quarter of it: raise its coast.class_weights, unless it was false.'
Metric scale, before and after:
  meaning: The median of depth after over depth before. Only the source knows metres, so adaptation should keep them.
  rule: 'Worrying outside 0.8 to 1.25: lower the sfm weight. A wrong camera height or focal length does not show here.'
Photometric loss:
  meaning: How badly depth and motion explain the neighbouring frames. It should fall, if slowly.
  rule: 'Worrying if it rises by a tenth: check the camera, and mask what moves with it, such as a bonnet.'
Metres per frame:
  meaning: 'How far the camera moves between the frames of a triplet. Compare it with your speed: at 36 km/h, frames
    0.1 s apart are 1 m apart. If it is off by some factor, so is depth.'
  rule: Worrying under 0.05 m (too little parallax), over 5 m (too little overlap), or if it drifts by a quarter.
Depth spread:
  meaning: The standard deviation of log depth within an image. A street has 0.5 to 1, and a flat map 0.
  rule: 'Worrying under 0.3: train longer on the source or, if it fell, lower the rates or the sfm weight.'
Pseudo-labels:
  meaning: The share of the largest class in the teacher's labels. Each class has its curve further down.
  rule: 'Worrying over 80%, or if a class with 0.5% keeps under a quarter of it: lengthen coast.refresh_every.'
Rectification:
  meaning: 'The trust in pseudo-labels, from 0 to 1: high where a prediction survives another target''s style.'
  rule: 'Worrying under 0.5, where most pseudo-labels are ignored: lengthen the warm-up.'
Domain accuracy:
  meaning: How well an adversary tells this target from the sources by the encoder's features. At 0.5 it cannot.
  rule: 'Worrying over 0.97, where it has won and aligns little: raise the confusion weight.'
Discriminator accuracy:
  meaning: How well an adversary tells this target from the sources by the label maps. At 0.5 it cannot.
  rule: 'Worrying over 0.97, where it has won and aligns little: raise the adversary weight.'
Waiting for data:
  meaning: The share of training time spent waiting for batches. It costs time, not accuracy.
  rule: 'Worrying over 20%: raise workers, or train from packs.'
Skipped steps:
  meaning: A step whose loss or gradient is not finite is skipped, and leaves a gap in the curves.
  rule: 'Always worth a look: lower the rates, or check the files with perception-check-data.'
