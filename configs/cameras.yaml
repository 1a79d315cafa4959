# The main camera of common drones, unzoomed, from the makers' nominal figures; none is a calibration.
# focal_35mm is such that the focal length in pixels = focal_35mm / 34.6 x the picture's longer side.
# That is the maker's 35 mm equivalent for a 4:3 sensor, 0.961 of it for a 3:2 one and 1.024 of it for 5:4.
# also: other names, EXIF models among them. dji_payload: the camera's type in DJI's Cloud API.
DJI Air 2S: {focal_35mm: 21.5, also: [FC3411]}
DJI Air 3: {focal_35mm: 24}
DJI Air 3S: {focal_35mm: 24}
DJI Matrice 30: {focal_35mm: 24, also: [M30], dji_payload: 52}
DJI Matrice 30T: {focal_35mm: 24, thermal_focal_35mm: 41, also: [M30T], dji_payload: 53}
DJI Matrice 3D: {focal_35mm: 24.4, also: [M3D], dji_payload: 80}
DJI Matrice 3TD: {focal_35mm: 24, thermal_focal_35mm: 41, also: [M3TD], dji_payload: 81}
DJI Matrice 4D: {focal_35mm: 24.4, also: [M4D], dji_payload: 98}
DJI Matrice 4E: {focal_35mm: 24.4, also: [M4E], dji_payload: 88}
DJI Matrice 4T: {focal_35mm: 24, thermal_focal_35mm: 54, also: [M4T], dji_payload: 89}
DJI Matrice 4TD: {focal_35mm: 24, thermal_focal_35mm: 54, also: [M4TD], dji_payload: 99}
DJI Mavic 2 Enterprise Advanced: {focal_35mm: 24, thermal_focal_35mm: 40.5, also: [M2EA]}
DJI Mavic 2 Pro: {focal_35mm: 26.9, also: [L1D-20c]}
DJI Mavic 2 Zoom: {focal_35mm: 24, also: [FC2204]}
DJI Mavic 3: {focal_35mm: 24.4, also: [L2D-20c, Mavic 3 Classic, Mavic 3 Pro]}
DJI Mavic 3E: {focal_35mm: 24.4, also: [M3E, Mavic 3 Enterprise], dji_payload: 66}
DJI Mavic 3M: {focal_35mm: 24.4, also: [M3M], dji_payload: 68}
DJI Mavic 3T: {focal_35mm: 24, thermal_focal_35mm: 41, also: [M3T], dji_payload: 67}
DJI Mavic Air: {focal_35mm: 24, also: [FC2103]}
DJI Mavic Air 2: {focal_35mm: 24, also: [FC3170]}
DJI Mavic Mini: {focal_35mm: 24, also: [FC7203, Mini SE]}
DJI Mavic Pro: {focal_35mm: 26, also: [FC220]}
DJI Mini 2: {focal_35mm: 24, also: [FC7303, Mini 2 SE, Mini 4K]}
DJI Mini 3: {focal_35mm: 24, also: [FC3682]}
DJI Mini 3 Pro: {focal_35mm: 24, also: [FC3582]}
DJI Mini 4 Pro: {focal_35mm: 24, also: [FC8482]}
DJI Mini 5 Pro: {focal_35mm: 24}
DJI Neo: {focal_35mm: 14}
DJI Phantom 3: {focal_35mm: 20, also: [FC300C, FC300S, FC300X]}
DJI Phantom 4: {focal_35mm: 20, also: [FC330]}
DJI Phantom 4 Pro: {focal_35mm: 23.1, also: [FC6310, FC6310S, P4P]}
DJI Phantom 4 RTK: {focal_35mm: 23.1, also: [FC6310R, P4 RTK]}
DJI Zenmuse H20: {focal_35mm: 24, also: [ZH20], dji_payload: 42}
DJI Zenmuse H20N: {focal_35mm: 29, also: [ZH20N], dji_payload: 61}
DJI Zenmuse H20T: {focal_35mm: 24, thermal_focal_35mm: 60.8, also: [ZH20T], dji_payload: 43}
DJI Zenmuse H30: {focal_35mm: 24, also: [ZH30], dji_payload: 82}
DJI Zenmuse H30T: {focal_35mm: 24, thermal_focal_35mm: 54, also: [ZH30T], dji_payload: 83}
Autel EVO II: {focal_35mm: 25.6, also: [XT701, EVO 2]}
Autel EVO II Pro: {focal_35mm: 27.5, also: [XT705, EVO 2 Pro]}
Parrot Anafi: {focal_35mm: 25.2}  # Its video's 69° view; photos are wider, and say so themselves.
Skydio 2: {focal_35mm: 20, also: [Skydio 2+]}
