"""Named points of the 478-point mesh. Left and right are the picture's; contours run left to right."""

VERTICES = 468  # the rest are the irises: a centre and four rim points each
IRISES = ((468, 469, 470, 471, 472), (473, 474, 475, 476, 477))

OVAL = (
    *(10, 338, 297, 332, 284, 251, 389, 356, 454, 323, 361, 288, 397, 365, 379, 378, 400, 377),
    *(152, 148, 176, 149, 150, 136, 172, 58, 132, 93, 234, 127, 162, 21, 54, 103, 67, 109),
)
NOSTRILS = (79, 166, 60, 20, 309, 392, 290, 250)
JAW = OVAL[9:28]  # from ear to ear

# An opening is its upper and its lower edge, corner to corner, with their points facing each other.
LEFT_EYE = ((33, 246, 161, 160, 159, 158, 157, 173, 133), (33, 7, 163, 144, 145, 153, 154, 155, 133))
RIGHT_EYE = ((362, 398, 384, 385, 386, 387, 388, 466, 263), (362, 382, 381, 380, 374, 373, 390, 249, 263))
MOUTH = ((78, 191, 80, 81, 82, 13, 312, 311, 310, 415, 308), (78, 95, 88, 178, 87, 14, 317, 402, 318, 324, 308))
OPENINGS = (LEFT_EYE, RIGHT_EYE, MOUTH)

# Outlines on the left of the face: of where smile lines fall, and of both lids.
FOLDS = (36, 203, 92, 186, 61, 43, 204, 211, 135, 192, 207, 205)
LIDS = (226, 113, 225, 224, 223, 222, 221, 189, 244, 233, 232, 231, 230, 229, 228, 31)

EYE_CORNERS = (33, 263)
FIVE_POINTS = ((33, 133), (362, 263), (1, 1), (61, 61), (291, 291))  # each is the mean of its pair

# Points that expressions leave in place, and the gaps that expressions change.
RIGID = (1, 2, 6, 8, 9, 10, 33, 127, 133, 151, 168, 197, 234, 263, 356, 362, 454)
GAPS = ((13, 14), (159, 145), (386, 374), (61, 291), (0, 17))

# The classic 68 landmarks: the vertices nearest to dlib's points over 250 faces, made symmetric.
SIXTY_EIGHT = (
    *(127, 227, 177, 215, 172, 136, 149, 148, 152, 377, 378, 365, 397, 435, 401, 447, 356),
    *(70, 63, 52, 65, 55, 285, 295, 282, 293, 300),
    *(168, 197, 5, 4, 75, 97, 2, 326, 305),
    *(33, 160, 158, 133, 153, 144, 362, 385, 387, 263, 373, 380),
    *(61, 39, 37, 11, 267, 269, 291, 405, 314, 17, 84, 181, 78, 82, 13, 312, 308, 317, 14, 87),
)
