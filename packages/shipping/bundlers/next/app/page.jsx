export { OverFleet as default } from '../over-fleet.jsx';
