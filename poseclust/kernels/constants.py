"""Every number that shapes the model or steers the search, with the reason for its value. Odds and costs are in nats.

Sizes of buffers, tolerances that only guard against rounding, and a class's own priors stand where they are used.
"""

# The noise of a pose.
TAILS = (1e-4, 0.2, 0.5)  # 1 / the Student-t's degrees of freedom: Gaussian, mixed scales, and typical keypoints
FARTHEST_INLIER = 15.0  # sigmas. Labelled real matches reach no farther, and a blunder of 20 must be out
NEAREST_MISS = 6.0  # sigmas at which the skirt begins: Gaussian noise gets there once in 10^7 matches
BLUNDER = 4.0  # sigmas, which a true match passes once in 3,000 times
OUT_OF_CLOUD = 0.05  # share of near misses outside the cloud that is learnt for them, which lets it widen
OPTION_COST = 2.0  # for each departure from plain noise, so that luck switches one on about once in 20 times
MOST_MISFIT = 0.05  # in spreads: several times what a wide lens leaves. More is another class, or another pose
MOST_UNEVEN = 1 / 3  # in spreads: wider noise has no direction or levels, or a floor on a floor would be a pose
LEFT_OVER = 0.005  # share of a lens's squared misfit that the smooth terms may miss. Of a crease they miss a sixteenth
LEAST_NOISE = 1e-6  # in spreads: above the rounding of float32 input
MOST_ROUNDING = 0.005  # in spreads: a coarser lattice is the layout of the points, and no rounding
DEAREST_MISFIT = 1.5  # poses that misfit costs at most: more than a crease, and less than cutting a bend in three
SIGNIFICANT = 2.5  # standard deviations, which independent residuals pass once in 160 times
FEW_MATCHES = 0.6  # Huber's correction for few matches: the relative variance of the weighted pull's slope
MOST_LEVERAGE = 2.0  # times the mean: Hoaglin and Welsch's mark of a point that holds a regression by itself
LONE_LEVERAGE = 0.95  # is too much even among few matches: no other checks that direction

# Chance.
MATCHES_IN_A_CELL = 8  # of the background's histogram: its density is then known to a third
STRAY_RADII = 5.0  # points farther than this many root-mean-square radii are in no cell, and set no frame
SEARCH_COST = 3.5  # log of the number of noise scales that a search tries: 30 between rounding and the whole scene
COPY_SIGMAS, COPY_SPREADS = 12.0, 0.04  # matches closer than both of these, on both sides, may be one match twice
COPY_CELL = 0.03  # in spreads: for the filter, which knows no noise, matches that share a cell this wide are copies
PAIRINGS = 1024  # random pairs that are tried at first; 8 and 64 times as many while they leave a pose in doubt
ENOUGH_PAIRS = 16  # random pairs that give their density to within a quarter
FITTING_OCTAVES = 4  # of 1 + a square in sigmas: up to about four sigmas
LUCKY_PAIRS = 2  # are left out where few pairs fit, since one lucky fit would outweigh all the rest

# The labels.
NEARBY = 8  # matches in src whose labels predict a match's own: one ring round it
STEEPEST = 3.0  # the most that one surface stretches the gap between nearby matches, beyond its zoom
OPACITY = 3.0  # a second layer costs this many times its entropy, so that it is rather another body or wrong matches
COHERENCES = (0.0, 0.5, 0.9, 0.99)  # how often it takes one of theirs, from shared ground to clean borders

# The default prior, in frames where the matches have unit spread along each axis.
SHEAR_SIGMA = 0.3  # a plane seen at 45 degrees
PERSPECTIVE_SIGMA = 0.1  # depth that changes by a third across the matches
PRIOR_TAIL = 0.25  # it is Student-t with 4 degrees of freedom, so it gives way to a low camera
WIDEST = 10.0  # standard deviation, in spreads or radians, of a direction that nothing else fixes
LEAST_ISOTROPY = 0.05  # a plane seen at 88.5 degrees; anything flatter is no hypothesis for a site
COLLAPSED_ISOTROPY = 1e-4  # and no pose at all

# The field.
DRIFT = 0.05  # local affine maps of one surface part by about this share of the distance between them
LANDSLIDE = 0.4  # share of a site's neighbours whose votes end its search for a hypothesis
CONVINCING_VOTES = 5.0  # chance hardly gives a hypothesis this many
COHERENT_EDGES = 3  # uncut edges that a wrong match seldom has, as any two may agree by chance
OTHER_ZOOMS = (0.25, 4.0)  # to try when nothing is found: small objects in a wide scene, and the reverse
SAME_ZOOM = 2.0  # neighbourhoods change little within this factor
AGREEMENT = 0.04  # in spreads: distances that differ by less agree. Descriptors of scans are about this coarse
COARSER = 8  # a coarser field has this many times fewer sites: in 3D, edges twice as long
MOST_GROUPS = 32  # of 16 proposals, if no pose has shown: in the plane, every sample of the neighbours
FEW_GROUPS = {2: 2, 3: 8}  # otherwise, by the dimension of src: enough where a third of the neighbours are true
TIGHTEST = 5  # grades of an uncut edge, each half as loose. The last reaches a tracker's noise
MOST_ADOPTIONS = 3  # neighbours' poses that one visit tries: more surfaces seldom meet at a site
ICM_SWEEPS = 1  # more lower U further, but change the results by no more than another seed does
COOLING = 30  # sweeps from hot to frozen; more sweeps than this anneal again
COOLEST = 0.05  # the last warm sweep's share of the first one's heat
ANCHOR = 3.5  # votes beyond its own sample, and uncut edges, that chance does not give a site
SMALL_ANCHOR = 0.6  # the share of all possible votes that will do when the matches are few
LEAST_EDGES = 2  # uncut, that take a site in beside an anchor: two fix a local map in the plane

# The search.
FIRST_SITES = 16  # one neighbourhood
SAMPLE = 2048  # matches on which clusters are shaped. More would show only what the misfit's terms leave over
PATCH = 12  # sites that a cluster starts from: three minimal samples of a homography
PATIENCE = 4  # seeds that may fail in a row, besides one for each cluster
SLABS = 8  # a cut is tried between this many slabs, in as many directions; relabelling then moves it by up to half one
ROUNDS = 4  # of refitting and relabelling in a trial; Gauss-Newton converges in about as many
ENOUGH_SITES = 12  # of a pose, in a fair sample: a stronger one would have shown itself
DECISIVE_ODDS = 50.0  # below this a pose may be a fragment of another, and stops no search
FEW_DRAWS = 256  # minimal samples: find a homography that holds a third of the outliers
MOST_DRAWS = 60_000  # when nothing else is found: one that holds a tenth of them
PARALLAX_JUDGES = 48  # outliers of least parallax that an epipole is drawn from: a dozen true ones are a quarter
CERTAINTY = 5.0  # clean minimal samples to expect, so that none is drawn less than once in 100 times
AGREEMENT_SIZES = (100, 400, 1600)  # sites of the fields of kept distances, whose cost grows as the square
SETTLED = 0.125  # nats for each parameter: a refit that moves less has converged
INERTIA = 2.0  # residuals that the last scale counts as, so that a few well-fitted members cannot shrink it at once
FINEST_PREDICTION = 1e-3  # in spreads: far from its inliers, a linearised pose is no truer, however exact they are
STRAYS = 2  # matches of another label in a piece, which can cross by themselves
MOST_BORDER_GAIN = 4.0  # nats that a match may save in borders by changing clusters: about half of its edges
OWN_GAIN = 2.0  # nats a match that a pose drawn from another's tail must gain. Correlated residuals give less
CORE_SHARE = 1 / 32  # of the inliers, that a core is first fitted to: fewer than the true ones in a crowded window
TIGHT_PURITY = 0.85  # share of the field's tightest sites that are true, among wrong matches close by
SHARPEST = 1e-9  # of the squared reach: a smaller residual counts no more, so that the sample's own count little
