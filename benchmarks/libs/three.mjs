// rounds: 1 80
// A scene graph is animated and picked.
import { Box3, Group, Mesh, MeshBasicMaterial, Raycaster, TorusKnotGeometry, Vector3 } from 'three';
import { list, run } from './support.mjs';

run(ROUNDS, (next) => {
  const scene = new Group(), geometry = new TorusKnotGeometry(1, 0.3, 48, 8), material = new MeshBasicMaterial();
  for (let index = 0; index < 40; index++) scene.add(new Mesh(geometry, material).translateX(next(9) - 4).translateY(next(9) - 4));
  return list(30, (frame) => {
    scene.children.forEach((mesh) => mesh.rotateY(0.1 * frame));
    scene.updateMatrixWorld();
    const hits = new Raycaster(new Vector3(next(7) - 3.1, next(7) - 3.1, 9), new Vector3(0, 0, -1)).intersectObject(scene);
    return `${hits.length} ${new Box3().setFromObject(scene).max.x.toFixed(4)}`;
  }).join();
});
